package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

func (r *runner) recoverAttempt(ctx context.Context, settings *config.Config, row *store.Attempt, ended int) error {
	t, err := r.Task(ctx, row.TaskID)
	if err != nil {
		return err
	}
	a := r.newAttempt(settings, t, row)
	if worktree := string(t.Place.Worktree); worktree != "" && r.checkout != nil {
		repo, err := r.poolOf(worktree).Open(ctx, worktree)
		gone := errors.Is(err, git.ErrNotRepository)
		if err == nil {
			err = a.moveInto(repo)
		}
		if a.isolated() && (err == nil || gone) {
			err = a.recoverSandbox(ctx)
		} else if gone {
			err = nil
		}
		if err != nil {
			return err
		} else if gone {
			return a.recoverWithoutWorktree(ctx)
		}
	}
	a.adoptGate()
	if ended > 0 {
		a.note(fmt.Sprintf("belay ended %s that the killed run left behind", text.Count(ended, "process")))
	}
	if b := row.Baseline; b != nil && (a.repo == nil || b.Top != string(a.repo.Top)) {
		a.note("the project was moved, or its repository removed, while the task was unfinished: its uncommitted changes now count as yours")
		row.Baseline, row.Starts = nil, nil
		a.gate = gating{review: t.Review}
	}
	if err := a.disownCommitsAfterKill(ctx); err != nil {
		return err
	}
	reading, err := work.Read(ctx, a.dir, row.Baseline, donecheck.Options{})
	if err != nil {
		return err
	}
	a.result = work.Result{Report: reading.Report}
	a.rememberResult()
	if row.Phase != task.Working || a.gate.State != nil && a.gate.Cleared {
		a.result.Message = t.Result
	}
	if row.Baseline != nil {
		a.result.Carry = row.Baseline.Next(int(t.ID), reading.Report)
		if err := errors.Join(a.markUnsure(ctx), a.findLeftBranch(ctx)); err != nil {
			return err
		}
	}
	if a.mirror != nil {
		reading.Trees[0].Loose = append(reading.Trees[0].Loose, a.mirror.Loose()...)
	}
	subject := fmt.Sprintf("task %d, attempt %d, after belay was killed", t.ID, row.Number)
	if a.result.Saved, err = reading.Save(ctx, a.saving().Next(), subject, settings.Salvage.MaxFile, row.Starts); err != nil {
		a.note("the work could not be saved: " + err.Error())
		a.result.Saved, a.result.Unsaved = row.Starts, true
	}
	a.interrupt(ctx, "belay was cut off while the task was "+string(row.Phase))
	if err := a.finish(ctx); err != nil || a.repo == nil {
		return err
	}
	return a.repo.Trace().Remove()
}

// recoverWithoutWorktree ends an attempt whose worktree is gone. Its commits
// are on its branch, and the rest in its last checkpoint.
func (a *attempt) recoverWithoutWorktree(ctx context.Context) error {
	a.adoptGate()
	checkpoints, err := a.checkout.Refs(ctx, a.saving().Under)
	if err != nil {
		return err
	}
	a.note("the task's worktree was deleted while the task was unfinished")
	a.row.Starts, a.result = nil, work.Result{}
	if len(checkpoints) > 0 {
		last := checkpoints[len(checkpoints)-1]
		a.result.Saved = []salvage.Snapshot{{Repo: a.checkout, Commit: last.OID, Digest: string(last.OID)}}
	}
	a.conclude(task.Interrupted, "the task's worktree is gone")
	return a.finish(ctx)
}

// leftBranch is the branch that an attempt began on, with the commits that it has gained.
type leftBranch struct {
	name    string
	commits []git.Commit
}

// findLeftBranch looks for the task's commits where it began, since the user may have switched after the kill.
func (a *attempt) findLeftBranch(ctx context.Context) error {
	began := string(a.row.Baseline.Scan().Branch)
	if a.place.Isolation != task.InPlace || began == "" || began == a.result.Report.Branch {
		return nil
	}
	tip, err := a.repo.Resolve(ctx, string(git.BranchRef(began)))
	if tip == "" || err != nil {
		return err
	}
	a.left = &leftBranch{name: began}
	a.left.commits, err = a.repo.Commits(ctx, git.Between(git.OID(a.row.Baseline.Head), tip))
	return err
}

// markUnsure finds the blamed paths that changed after the attempt's last
// snapshot. Nobody was watching then, so they may be the user's.
func (a *attempt) markUnsure(ctx context.Context) error {
	if a.row.Phase != task.Working && a.row.Carry != nil {
		// The agent had finished: anything newer is the check command's or the user's.
		a.result.Carry = a.row.Carry
		return nil
	}
	checkpoints, err := a.repo.Refs(ctx, a.saving().Under)
	if err != nil {
		return err
	}
	checkpoints = slices.DeleteFunc(checkpoints, func(tip git.Tip) bool { return tip.Ref == a.saving().Under+afterKill })
	var commit git.OID
	if start, ok := work.SnapshotOf(a.row.Starts, a.repo); ok {
		commit = start.Commit
	}
	if len(checkpoints) > 0 {
		commit = checkpoints[len(checkpoints)-1].OID
	}
	last, err := salvage.Read(ctx, a.repo, commit)
	if err != nil {
		return err
	}
	now, _ := a.result.Report.Scan()
	for _, path := range text.Convert[text.Raw](a.result.Carry.Paths) {
		entry, _ := now.Find(path)
		if item, saved := last.Find(path); !saved || !item.File.Same(entry.File) {
			a.unsure = append(a.unsure, path)
		}
	}
	if len(a.unsure) > 0 {
		a.note(text.Names(a.unsure) + " changed after the killed attempt's last snapshot, and may be your own edits")
	}
	return nil
}
