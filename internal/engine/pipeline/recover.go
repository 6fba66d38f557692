package pipeline

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/deliver"
	"github.com/belay-run/belay/internal/engine/guarding"
	"github.com/belay-run/belay/internal/engine/notice"
	"github.com/belay-run/belay/internal/gate/keeper"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
)

// AfterKill ends the name of the checkpoint that the first command after a kill takes. It may hold the user's edits too.
const AfterKill = "after-kill"

// Recover ends an attempt whose run was killed, and puts its task back in the queue. ended counts the processes that were still left of it.
// It reads the store and the repository, never the agent's words.
func Recover(ctx context.Context, run *attempt.Run, settings *config.Config, row *store.Attempt, ended int) error {
	stored, err := run.Home.Task(ctx, row.TaskID)
	if err != nil {
		return err
	}
	a := attempt.New(run, settings, stored, row)
	ws, err := workspace.Recover(ctx, a)
	gone := errors.Is(err, workspace.ErrGone)
	if err != nil && !gone {
		return err
	}
	if ended > 0 && !gone {
		a.Notef("belay ended %s that the killed run left behind", text.Count(ended, "process"))
	}
	if row.Baseline != nil && !gone {
		if err := forgetLostBaseline(ctx, a); err != nil {
			return err
		}
	}
	t := &try{a: a, ws: ws, gate: keeper.Recover(a, ws)}
	watcher, err := notice.Open(ctx, run, undo.Run)
	if err == nil {
		t.watch, err = watcher.Recover(ctx, a)
	}
	if err != nil {
		return err
	}
	t.guards = guarding.Recover(a)
	t.delivery = deliver.For(a, ws, t.gate, nil, mergequeue.Queue{})
	if gone {
		return t.recoverWithoutWorktree(ctx)
	}
	if err := t.salvage(ctx); err != nil {
		return err
	}
	end := t.interrupted(ctx, "belay was cut off while the task was "+string(row.Phase))
	if _, err := t.finish(ctx, end, nil); err != nil || a.Repo == nil {
		return err
	}
	return a.Repo.Trace().Remove()
}

// forgetLostBaseline drops what the attempt began from, if the repository is no longer the one that has it.
func forgetLostBaseline(ctx context.Context, a *attempt.Attempt) error {
	if a.Repo != nil && a.Row.Baseline.Top == string(a.Repo.Top) {
		began := a.Row.Baseline.Scan().Head
		if began == "" {
			return nil
		}
		if found, err := a.Repo.Resolve(ctx, string(began)); found != "" || err != nil {
			return err
		}
	}
	a.Note("the project was moved, or its repository removed, while the task was unfinished: its uncommitted changes now count as yours")
	forgetRepository(a)
	return nil
}

// forgetRepository drops what the attempt knows of a repository that is no longer there.
func forgetRepository(a *attempt.Attempt) {
	a.Row.Baseline, a.Row.Starts, a.Task.Gate, a.Latest = nil, nil, nil, nil
	a.Withdraw()
}

// salvage reads and saves the tree as the killed attempt has left it.
func (t *try) salvage(ctx context.Context) error {
	a := t.a
	reading, err := t.ws.Salvage(ctx)
	if err != nil {
		return err
	}
	a.Result.Report = reading.Report
	rememberResult(a)
	agentFinished := a.Row.Phase != task.Working
	if agentFinished || a.State().Approved() {
		a.Result.Message = a.Task.Result
	}
	switch {
	case a.Row.Baseline == nil:
	case agentFinished && a.Row.Carry != nil:
		// Anything newer is the check command's or the user's.
		a.Result.Carry = a.Row.Carry
	default:
		a.Result.Carry = a.Row.Baseline.Next(int(a.Task.ID), reading.Report)
		if err := findUnattributed(ctx, a); err != nil {
			return err
		}
	}
	subject := fmt.Sprintf("task %d, attempt %d, after belay was killed", a.Task.ID, a.Row.Number)
	if a.Result.Saved, err = reading.Save(ctx, a.Saving().Next(), subject, a.Settings.Salvage.MaxFile, a.Row.Starts); err != nil {
		a.Notef("the work could not be saved: %v", err)
		a.Result.Saved, a.Result.Unsaved = a.Row.Starts, true
	}
	return nil
}

// recoverWithoutWorktree ends an attempt whose worktree is gone. Its commits are on its branch, and the rest in its last checkpoint.
func (t *try) recoverWithoutWorktree(ctx context.Context) error {
	a := t.a
	checkpoints, err := salvage.Refs(ctx, a.Run.Checkout, a.Saving().Under)
	if err != nil {
		return err
	}
	a.Note("the task's worktree was deleted while the task was unfinished")
	a.Row.Starts = nil
	if len(checkpoints) > 0 {
		last := checkpoints[len(checkpoints)-1]
		a.Result.Saved = []salvage.Snapshot{{Repo: a.Run.Checkout, Commit: last.OID, Digest: string(last.OID)}}
	}
	_, err = t.finish(ctx, attempt.Stopf(task.Interrupted, "the task's worktree is gone"), nil)
	return err
}

// findUnattributed finds the blamed paths that changed after the attempt's last snapshot. Nobody was watching then, so they may be the user's.
func findUnattributed(ctx context.Context, a *attempt.Attempt) error {
	checkpoints, err := salvage.Refs(ctx, a.Repo, a.Saving().Under)
	if err != nil {
		return err
	}
	start, _ := work.SnapshotOf(a.Row.Starts, a.Repo)
	commit := start.Commit
	for _, checkpoint := range checkpoints {
		if checkpoint.Ref != a.Saving().Under+AfterKill {
			commit = checkpoint.OID
		}
	}
	last, err := salvage.Read(ctx, a.Repo, commit)
	if err != nil {
		return err
	}
	now, _ := a.Result.Report.Scan()
	for _, path := range text.Convert[text.Raw](a.Result.Carry.Paths) {
		entry, _ := now.Find(path)
		if item, saved := last.Find(path); !saved || !item.File.Same(entry.File) {
			a.Unattributed = append(a.Unattributed, path)
		}
	}
	if len(a.Unattributed) > 0 {
		a.Note(text.Names(a.Unattributed) + " changed after the killed attempt's last snapshot, and may be your own edits")
	}
	return nil
}
