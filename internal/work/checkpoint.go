package work

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
)

// maxCheckpointFile keeps a growing log from being stored again every minute.
// Larger files are saved when the turn ends.
const maxCheckpointFile = 32 << 20

// Saving says how an attempt's work is snapshotted.
type Saving struct {
	// Under is the namespace for the attempt's checkpoints.
	Under   git.Ref       `json:"under"`
	Every   time.Duration `json:"every"`
	MaxFile int64         `json:"max_file"`
}

// Reading is the state, at one moment, of the repositories that a task works in.
type Reading struct {
	// Report is nil in a directory that is no repository.
	Report *donecheck.Report
	// Trees has a request to snapshot each repository.
	Trees []salvage.Request
}

// Read runs the done check or, without a baseline, scans the repository
// that dir is in, or else every one that it contains.
func Read(ctx context.Context, dir string, baseline *donecheck.Baseline, opts donecheck.Options) (Reading, error) {
	if baseline != nil {
		report, err := donecheck.Check(ctx, baseline, opts)
		if err != nil {
			return Reading{}, err
		}
		state, loose := report.Scan()
		return Reading{report, []salvage.Request{{State: state, Loose: loose, Since: new(git.OID(baseline.Head))}}}, nil
	}
	repos, err := salvage.Repos(ctx, dir)
	if err != nil {
		return Reading{}, err
	}
	var reading Reading
	for _, repo := range repos {
		state, err := scan.Read(ctx, repo, nil)
		if err != nil {
			return Reading{}, err
		}
		reading.Trees = append(reading.Trees, salvage.Request{State: state, Loose: salvage.AllStashes(state)})
	}
	return reading, nil
}

// Save snapshots each tree that has changed since last, and puts it on ref.
func (r Reading) Save(ctx context.Context, ref git.Ref, subject string, maxFile int64, last []salvage.Snapshot) ([]salvage.Snapshot, error) {
	saved := make([]salvage.Snapshot, len(r.Trees))
	for i, request := range r.Trees {
		request.Subject, request.MaxFile = subject, maxFile
		request.Last, _ = SnapshotOf(last, request.State.Repo)
		snapshot, err := salvage.Take(ctx, request)
		if err == nil && snapshot.Ref == "" {
			snapshot, err = salvage.Keep(ctx, snapshot, ref)
		}
		if err != nil {
			return nil, err
		}
		saved[i] = snapshot
	}
	return saved, nil
}

// SnapshotOf picks the snapshot of repo.
func SnapshotOf(snapshots []salvage.Snapshot, repo *git.Repo) (salvage.Snapshot, bool) {
	if i := slices.IndexFunc(snapshots, func(s salvage.Snapshot) bool { return s.Repo.Top == repo.Top }); i >= 0 {
		return snapshots[i], true
	}
	return salvage.Snapshot{}, false
}

// Next is the ref for a checkpoint taken now. The names sort by time.
func (s Saving) Next() git.Ref { return s.Under + git.Ref(fmt.Sprint(time.Now().UnixMicro())) }

// save records a checkpoint. A failure is noted and stops nothing: the work
// is still in the tree, and nothing is cleared without a snapshot.
func (w *worker) save(ctx context.Context, reading Reading, what string, maxFile int64) {
	subject := fmt.Sprintf("task %d, attempt %d, %s", w.TaskID, w.Attempt, what)
	saved, err := reading.Save(ctx, w.Saving.Next(), subject, maxFile, w.result.Saved)
	if err == nil {
		err = w.observer.Saved(saved)
	}
	w.result.Unsaved = err != nil
	if err != nil {
		w.note("the work could not be saved: " + err.Error())
		return
	}
	w.result.Saved = saved
}

// checkpoints saves the work at intervals, until the returned function is called.
func (w *worker) checkpoints(ctx context.Context) (stop func()) {
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		// A checkpoint that has begun is finished, so that git is never cut short.
		ctx := context.WithoutCancel(ctx)
		var seen string
		for {
			select {
			case <-done:
				return
			case <-time.After(w.Saving.Every):
			}
			reading, err := Read(ctx, w.Dir, w.Baseline, donecheck.Options{})
			if err != nil {
				w.note("a checkpoint failed: " + err.Error())
			} else if digest := reading.digest(); digest != seen {
				seen = digest
				w.save(ctx, reading, "checkpoint", min(w.Saving.MaxFile, maxCheckpointFile))
				crash.At(crash.CheckpointTaken)
			}
		}
	})
	return func() {
		close(done)
		running.Wait()
	}
}

func (r Reading) digest() (digest string) {
	for _, tree := range r.Trees {
		digest += fmt.Sprint(tree.State.Version(), tree.Loose)
	}
	return digest
}
