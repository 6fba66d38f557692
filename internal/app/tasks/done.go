package tasks

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// MarkDone records that a task was done elsewhere: with commit, by that commit. It approves nothing, so belay will publish none of it.
func (h Handler) MarkDone(ctx context.Context, id task.ID, commit string) (*record.Task, error) {
	if commit != "" {
		return h.markDoneIn(ctx, id, commit)
	}
	found, err := h.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	return h.ChangeTask(ctx, id, journal.TaskDone, "done, as a person says", func(tx *store.Tx, t *record.Task) (*record.Task, error) {
		if t.Status == task.Done && found.LeftBranch != "" {
			return tx.ChangeTask(id, func(t *record.Task) { t.Work.Rewritten = true })
		} else if t.Status == task.Done {
			return nil, fault.Refused.Errorf("task %d is done already", id)
		}
		// Nothing says what the result is. How the attempts began stays on record.
		origin, err := tx.Provenance(id)
		if err != nil {
			return nil, err
		}
		if origin != nil {
			origin.Result, origin.Commit, origin.Uncommitted = "", "", nil
		}
		return h.accept(tx, id, origin, func(*record.Task) {})
	})
}

func (h Handler) markDoneIn(ctx context.Context, id task.ID, commit string) (*record.Task, error) {
	repo, err := h.Home.Dir.Checkout(ctx)
	if err != nil {
		return nil, err
	}
	origin, err := originOf(ctx, repo, commit)
	if err != nil {
		return nil, err
	}
	commits, err := repo.Commits(ctx, git.Between(origin.Base, origin.Commit))
	if err != nil {
		return nil, err
	}
	message := "done, as a person says, in " + origin.Commit.Short()
	return h.ChangeTask(ctx, id, journal.TaskDone, message, func(tx *store.Tx, t *record.Task) (*record.Task, error) {
		if was, err := tx.Provenance(id); err != nil {
			return nil, err
		} else if t.Status == task.Done && was != nil && was.Complete() && was.Attempt > 0 {
			return nil, fault.Refused.Errorf("task %d is done already, and its own result is on record; see: belay task provenance %[1]d", id)
		}
		ref := salvage.Results + git.Ref(fmt.Sprintf("task-%d/elsewhere-%s", id, origin.Commit.Short()))
		if _, err := salvage.Keep(ctx, salvage.Snapshot{Repo: repo, Commit: origin.Commit}, ref); err != nil {
			return nil, err
		}
		crash.At(crash.ResultKept)
		return h.accept(tx, id, origin, func(t *record.Task) {
			t.Work.Base, t.Work.Head, t.Work.Commits = origin.Base, origin.Commit, len(commits)
			t.Work.ClearLeft()
			t.Place.Merge = nil // What an attempt has merged is not this commit.
		})
	})
}

// accept makes a task done on a person's word, after change.
func (h Handler) accept(tx *store.Tx, id task.ID, origin *record.Provenance, change func(*record.Task)) (*record.Task, error) {
	t, err := tx.ChangeTask(id, func(t *record.Task) {
		change(t)
		t.Diagnosis, t.Work.Run, t.Work.Check = "", 0, ""
	}, task.Accept{})
	if err != nil {
		return nil, err
	}
	if err := tx.AddProvenance(id, origin); err != nil {
		return nil, err
	}
	return t, h.Home.CloseLeftWork(tx, t, "the task was marked done; its work stays saved")
}

// originOf finds the base of work that belay did not see being done.
func originOf(ctx context.Context, repo *git.Repo, name string) (*record.Provenance, error) {
	commit, err := repo.Resolve(ctx, name)
	if err != nil || commit == "" {
		return nil, errors.Join(err, fault.Usage.Errorf("%q names no commit here; fetch it, or see the commits with: git log --all", name))
	}
	head, err := repo.Head(ctx)
	if err != nil {
		return nil, err
	}
	origin := &record.Provenance{Result: commit, Commit: commit, BaseSource: record.ForkPoint, Branch: head.Ref.Short(), Committed: true}
	if origin.Base, err = repo.MergeBase(ctx, head.OID, commit); err == nil && (origin.Base == commit || origin.Base == "") {
		origin.BaseSource = record.FirstParent
		origin.Base, err = repo.Resolve(ctx, string(commit)+"^")
	}
	origin.Start = origin.Base
	return origin, err
}
