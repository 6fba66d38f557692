package backends

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Sweep ends and deletes the project's remote jobs, except those of the given worktrees.
// It imports their work into checkout first, and passes each snapshot to keep.
func Sweep(
	ctx context.Context, dir statedir.Dir, settings *config.Config, checkout *git.Repo, spare []text.Raw, keep func(task.ID, git.OID) error,
) error {
	if !HasRemote(settings) || !fleet.Used(dir) {
		return nil
	}
	client, err := fleet.Dial(ctx, settings.Fleet, dir)
	if err != nil {
		return err
	}
	rules, err := policy.LoadOr(dir.Sandbox(), settings.Team.Sandbox)
	if err != nil {
		return err
	}
	janitor := fleet.Janitor{Into: checkout, MaxWriteBack: rules.Limits.MaxWriteBack(), Keep: keep}
	for _, worktree := range spare {
		janitor.Boxes = append(janitor.Boxes, sandbox.BoxOf(string(worktree)))
	}
	return client.Sweep(ctx, janitor)
}

// Settings reads a project's settings. It is called only if the project has ever had a remote job, since they may be broken.
type Settings func(context.Context) (*config.Config, error)

// Stop stops the remote jobs that a killed run has left going, and counts them. The next run imports their work.
func Stop(ctx context.Context, dir statedir.Dir, settings Settings) (stopped int, err error) {
	client, jobs, err := remoteJobs(ctx, dir, settings)
	var mu sync.Mutex
	var stops sync.WaitGroup
	for _, id := range jobs {
		stops.Go(func() {
			going, stopErr := client.Stop(ctx, id)
			mu.Lock()
			defer mu.Unlock()
			err = errors.Join(err, stopErr)
			if going {
				stopped++
			}
		})
	}
	stops.Wait()
	return stopped, err
}

// HoldsWork reports whether a remote backend has work of the project's, or may come to have.
func HoldsWork(ctx context.Context, dir statedir.Dir, settings Settings, worktrees []string) (bool, error) {
	if slices.ContainsFunc(worktrees, func(worktree string) bool { return fleet.HoldsWork(sandbox.BoxOf(worktree)) }) {
		return true, nil
	}
	_, jobs, err := remoteJobs(ctx, dir, settings)
	return len(jobs) > 0, err
}

func remoteJobs(ctx context.Context, dir statedir.Dir, read Settings) (*fleet.Client, []fleet.JobID, error) {
	if !fleet.Used(dir) {
		return nil, nil, nil
	}
	settings, err := read(ctx)
	if err != nil || !HasRemote(settings) {
		return nil, nil, err
	}
	client, err := fleet.Dial(ctx, settings.Fleet, dir)
	if err != nil {
		return nil, nil, err
	}
	jobs, err := client.Jobs(ctx, nil)
	return client, jobs, err
}
