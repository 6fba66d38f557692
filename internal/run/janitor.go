package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// tidy is the janitor. It runs as a run starts, so the last run's checkpoints
// are still there on the morning after. It never touches a recovery ref.
func (r *runner) tidy(ctx context.Context, settings *config.Config) error {
	_, _, err := donecheck.PruneCarries(r.Dir.Artifacts(), time.Now().Add(-donecheck.CarryMaxAge), false)
	err = errors.Join(err, salvage.PruneTrash(r.Dir.TrashDir()), sandbox.SweepScratch(ctx, r.Dir))
	if r.checkout != nil {
		_, sweepErr := Sweep{Home: r.Home, Checkout: r.checkout, Settings: settings}.Do(ctx)
		if fault.KindOf(sweepErr) == fault.Refused {
			sweepErr = fmt.Errorf("%w, as in: belay worktree prune --force", sweepErr)
		}
		err = errors.Join(err, sweepErr, r.pruneBranches(ctx))
	}
	err = errors.Join(err, r.sweepFleet(ctx, settings))
	repos, reposErr := r.Repos(ctx)
	for _, repo := range repos {
		err = errors.Join(err, r.pruneSnapshots(ctx, repo))
	}
	return r.tidied(ctx, errors.Join(err, reposErr))
}

// tidied records a failure to tidy up, which is no reason to leave the tasks undone.
func (r *runner) tidied(ctx context.Context, err error) error {
	if err != nil && context.Cause(ctx) == nil {
		return r.Record(ctx, journal.JanitorFailed, 0, journal.Detail{Message: fmt.Sprintf("could not tidy up: %v", err)})
	}
	return context.Cause(ctx)
}

// pruneBranches deletes the branch that a finished task was about to give up when its run was killed.
func (r *runner) pruneBranches(ctx context.Context) error {
	tips, err := r.checkout.Refs(ctx, git.BranchRef(task.BranchPrefix+"*"))
	if err != nil {
		return err
	}
	worktrees := sync.OnceValues(func() ([]git.Worktree, error) { return r.checkout.Worktrees(ctx) })
	for _, tip := range tips {
		number, _, _ := strings.Cut(strings.TrimPrefix(tip.Ref.Short(), task.BranchPrefix), "-")
		id, _ := task.ParseID(number) // No task has the id 0.
		t, err := r.Task(ctx, id)
		if fault.KindOf(err) == fault.NotFound {
			continue
		} else if err != nil {
			return err
		}
		merged := t.Work.Commits == 0 || t.Place.Merge != nil && t.Place.Merge.Done
		if t.Place.Branch != tip.Ref.Short() || !t.Status.Finished() || t.Work.Open || !merged {
			continue
		}
		all, err := worktrees()
		if err == nil && !slices.ContainsFunc(all, func(w git.Worktree) bool { return w.Branch == tip.Ref }) {
			_, err = salvage.DropBranch(ctx, r.checkout, t.Place.Branch, git.BranchRef(t.Place.Target))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) pruneSnapshots(ctx context.Context, repo *git.Repo) error {
	tips, err := repo.Refs(ctx, salvage.Checkpoints, salvage.Starts, salvage.Results)
	if err != nil {
		return err
	}
	var unneeded []git.Tip
	err = r.Store.View(ctx, func(tx *store.Tx) error {
		for _, tip := range tips {
			needed, err := needed(tx, tip.Ref)
			if err != nil {
				return err
			}
			if !needed {
				unneeded = append(unneeded, tip)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return repo.DeleteRefs(ctx, unneeded)
}

// needed keeps everything of an unfinished task, the starts and results of a
// finished one, and whatever another project in the repository made.
func needed(tx *store.Tx, ref git.Ref) (bool, error) {
	row, err := tx.AttemptOf(ref)
	if err != nil || row == nil {
		return true, err
	}
	t, err := tx.Task(row.TaskID)
	if fault.KindOf(err) == fault.NotFound {
		return false, nil
	}
	return err != nil || !t.Status.Finished() || !ref.Under(salvage.Checkpoints), err
}
