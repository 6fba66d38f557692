// Package janitor clears away what no task needs any more: old carries and checkpoints, worktrees, branches and remote jobs.
// It saves first, and never touches a recovery ref.
package janitor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

// Tidy runs as a run starts, so the last run's checkpoints are still there on the morning after.
// A failure is no reason to leave the tasks undone, so it only goes into the journal.
func Tidy(ctx context.Context, run *attempt.Run, settings *config.Config) error {
	h := run.Home
	_, _, err := donecheck.PruneCarries(h.Dir.Artifacts(), time.Now().Add(-donecheck.CarryMaxAge), false)
	// No part depends on another.
	errs := []error{err, salvage.PruneTrash(h.Dir.TrashDir()), sandbox.SweepScratch(ctx, h.Dir)}
	errs = append(errs, release(ctx, run, settings), sweepRemote(ctx, run, settings))
	repos, err := h.Repos(ctx)
	for _, repo := range repos {
		errs = append(errs, pruneSnapshots(ctx, h, repo))
	}
	return RecordFailure(ctx, h, errors.Join(append(errs, err)...))
}

// TidyRemote runs as a run ends, since a worker that was given up for dead may have come back meanwhile.
func TidyRemote(ctx context.Context, run *attempt.Run, settings *config.Config) error {
	return RecordFailure(ctx, run.Home, sweepRemote(ctx, run, settings))
}

// RecordFailure puts a failure to tidy up into the journal.
func RecordFailure(ctx context.Context, h *home.Home, err error) error {
	if err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return h.Record(ctx, journal.JanitorFailed, 0, journal.Detail{Message: fmt.Sprintf("could not tidy up: %v", err)})
}

// sweepRemote ends, saves and deletes the remote jobs that no unfinished task has. No attempt may be starting.
func sweepRemote(ctx context.Context, run *attempt.Run, settings *config.Config) error {
	if run.Checkout == nil || !backends.HasRemote(settings) {
		return nil
	}
	open, err := store.Read(ctx, run.Home.Store, (*store.Tx).OpenTasks)
	if err != nil {
		return err
	}
	var spare []text.Raw
	for _, t := range open {
		if t.Place.Worktree != "" && !t.Status.Finished() {
			spare = append(spare, t.Place.Worktree)
		}
	}
	return backends.Sweep(ctx, run.Home.Dir, settings, run.Checkout, spare, func(id task.ID, snapshot git.OID) error {
		return workspace.KeepStray(ctx, run, salvage.Scope{Run: run.ID, Feature: run.Home.Dir.Feature(), Task: id}, snapshot)
	})
}

// TidyAfterKill removes the worktrees and the branches that a killed run was about to give up.
// As with [Tidy], a failure only goes into the journal.
func TidyAfterKill(ctx context.Context, run *attempt.Run, settings *config.Config) error {
	return RecordFailure(ctx, run.Home, release(ctx, run, settings))
}

// release removes the worktrees and the branches that no task needs.
func release(ctx context.Context, run *attempt.Run, settings *config.Config) error {
	if run.Checkout == nil {
		return nil
	}
	_, err := Sweep{Home: run.Home, Checkout: run.Checkout, Settings: settings}.Do(ctx)
	if fault.KindOf(err) == fault.Refused {
		err = fmt.Errorf("%w, as in: belay worktree prune --force", err)
	}
	return errors.Join(err, pruneBranches(ctx, run.Home, run.Checkout))
}

// pruneBranches deletes the branch that a finished task was about to give up when its run was killed.
func pruneBranches(ctx context.Context, h *home.Home, checkout *git.Repo) error {
	tips, err := checkout.Refs(ctx, git.BranchRef(task.BranchPrefix+"*"))
	if err != nil {
		return err
	}
	worktrees := sync.OnceValues(func() ([]git.Worktree, error) { return checkout.Worktrees(ctx) })
	for _, tip := range tips {
		number, _, _ := strings.Cut(strings.TrimPrefix(tip.Ref.Short(), task.BranchPrefix), "-")
		id, _ := task.ParseID(number) // No task has the id 0.
		t, err := h.Task(ctx, id)
		if fault.KindOf(err) == fault.NotFound {
			continue
		} else if err != nil {
			return err
		}
		merged := t.Work.Commits == 0 || t.Place.Merged()
		if t.Place.Branch != tip.Ref.Short() || !t.Status.Finished() || t.Work.Open || !merged {
			continue
		}
		all, err := worktrees()
		if err == nil && !slices.ContainsFunc(all, func(w git.Worktree) bool { return w.Branch == tip.Ref }) {
			_, err = salvage.DropBranch(ctx, checkout, t.Place.Branch, git.BranchRef(t.Place.Target))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func pruneSnapshots(ctx context.Context, h *home.Home, repo *git.Repo) error {
	tips, err := salvage.Refs(ctx, repo, salvage.Checkpoints, salvage.Starts, salvage.Results)
	if err != nil {
		return err
	}
	var unneeded []git.Tip
	err = h.Store.View(ctx, func(tx *store.Tx) error {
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
	return salvage.Drop(ctx, repo, unneeded...)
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
