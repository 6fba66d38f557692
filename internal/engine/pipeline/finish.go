package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/disk"
	"github.com/belay-run/belay/internal/engine/rescue"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/gate/keeper"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
	"github.com/belay-run/belay/internal/workspace"
)

// Result is how an attempt ended.
type Result struct {
	// Task is as the attempt left it.
	Task   *record.Task
	Ending task.Ending
	// Inherited is that of the [attempt.End].
	Inherited bool
	// Failure is the agent's, if it gave no answer.
	Failure *agent.Failure
	// Unavailable says that the sandbox's backend let go of the task.
	Unavailable bool
	// Pause is set if later tasks must not start before a person has looked at the checkout, or at the reviewer.
	Pause *task.Pause
	// Halt is set if nothing at all may go on before then.
	Halt *task.Pause
	// LeftWork is the decision that the attempt's end has opened, if any.
	LeftWork *record.Decision
	// Unpushed is the push that would deliver the task's commits, if only that is missing and no gate holds it.
	Unpushed []task.Remedy
	// PushTo is where that push goes.
	PushTo git.RemoteBranch
}

// done is the end of an attempt that has passed every step.
func (t *try) done() attempt.End {
	if !t.delivery.Changed() && !t.a.Judged {
		return attempt.End{Status: task.Done, Reason: task.NoChanges}
	}
	return attempt.End{Status: task.Done}
}

// interrupted is the end of an attempt that was stopped or killed. It goes by the phase that is on record.
func (t *try) interrupted(ctx context.Context, why string) attempt.End {
	a := t.a
	end := attempt.Stopf(task.Interrupted, "%s", why)
	switch phase := a.Row.Phase; {
	case phase == task.Blocked:
		return keeper.Blocked(a.Review)
	case a.Row.Reopened() && phase != task.Publishing && phase != task.Queued && phase != task.Merging:
		// The task goes back to where the gate had left it, and its agent is not woken.
		end = attempt.Stopf(a.Row.Reason, "%s", a.Task.Diagnosis)
	}
	if a.Row.Phase != task.Working && a.Row.Phase != task.Checking {
		return end
	}
	err := t.gate.RereadPushes(ctx)
	if bypassed, ok := errors.AsType[attempt.End](err); ok {
		return bypassed
	} else if err != nil {
		a.Notef("belay could not tell whether a push got past the review gate: %v", err)
	}
	return end
}

// finish records how the attempt ended. Order: put the work on its refs, store
// the outcome with its decisions and events in one transaction, close the workspace.
func (t *try) finish(ctx context.Context, end attempt.End, exhausted func(task.Ending) bool) (*Result, error) {
	a := t.a
	if err := t.guards.Conclude(ctx, end); err != nil {
		a.Notef("the guards could not read the task's commits, so look at them before anything is pushed: %v", err)
	}
	left := t.ws.Leave(ctx, end)
	result := &Result{Ending: endingOf(a, end), Inherited: end.Inherited, Failure: a.Result.Failure, Pause: cmp.Or(left.Pause, end.Pause)}
	rescued := rescue.Save(ctx, a, end, exhausted != nil && exhausted(result.Ending))
	crash.At(crash.WorkSaved)
	if err := t.recordEnd(ctx, end, left, rescued); err != nil {
		return nil, fmt.Errorf("record the end of task %d: %w", a.Task.ID, err)
	}
	crash.At(crash.OutcomeRecorded)
	result.Task, result.LeftWork = a.Task, rescued.LeftWork
	result.Ending.Recoverable = rescued.LeftWork != nil && a.Settings.Salvage.OnExit == config.Recover
	if report := a.Result.Report; report != nil && report.UnpushedCount > 0 && !a.Gated {
		result.Unpushed = []task.Remedy{task.Git.With("push", report.Remote, "HEAD:"+report.RemoteBranch).To("push it yourself")}
		result.PushTo = git.RemoteBranch{Remote: report.Remote, RemoteRef: git.BranchRef(strings.TrimPrefix(report.RemoteBranch, string(git.Branches)))}
	}
	halt, err := t.watch.Close(ctx)
	result.Halt = cmp.Or(halt, end.Halt)
	return result, errors.Join(err, t.cleanUp(ctx, rescued))
}

func endingOf(a *attempt.Attempt, end attempt.End) task.Ending {
	e := task.Ending{Reason: end.Reason, NeedsPerson: a.Result.Obstacle}
	if end.Reason == task.CostLimit && a.Run.Budget.Limit != (agent.Budget{}) {
		e.SpentShare = a.Result.Usage.Tokens() > 0 || a.Result.Usage.Dollars() > 0
	}
	// A worktree holds no change of the user's.
	if carry := a.Result.Carry; end.Reason == task.UncommittedWork && carry != nil && a.Place.Worktree == "" {
		e.OnlyUnattributed = len(carry.Paths) > 0 && len(a.StillUnattributed()) == len(carry.Paths)
	}
	return e
}

func (t *try) recordEnd(ctx context.Context, end attempt.End, left workspace.Left, rescued *rescue.Rescued) error {
	a := t.a
	commits, err := t.delivery.Conclude(ctx, end)
	if err != nil {
		return err
	}
	t.watch.End(ctx)
	if err := syncWork(a); err != nil {
		return err
	}
	if report := a.Result.Report; report != nil {
		a.Note(report.Notes...)
		if end.Status == task.Done && report.Outstanding() && !a.Rules.Committed {
			a.Notef("done with %s; to require commits: belay require-committed committed", report.Summary())
		}
	}
	if err := a.Apply(end.Event()); err != nil {
		return err
	}
	a.Place.Worktree, a.Place.Waits = left.Worktree, ""
	a.Row.Base, a.Row.Head = a.Base(), a.Head()
	a.Row.Reason, a.Row.Ended, a.Row.Baseline, a.Row.Carry = end.Reason, time.Now(), nil, a.Result.Carry
	return a.SaveWith(ctx, func(stored *record.Task) {
		w := &stored.Work
		describeWork(a, w, left, rescued)
		if commits != nil {
			w.Head, w.Commits = commits.Head, commits.Count
		}
		if end.Status.Finished() {
			w.On = ""
		}
		w.Remedy, w.Run, w.Check = end.Remedy, a.Row.Run, cmp.Or(a.Checked, keptCheck(a))
		stored.Diagnosis, stored.Result = a.Masker.Mask(end.Why), a.Summary()
	}, func(tx *store.Tx, stored *record.Task) error {
		a.Task = stored
		writes := store.Steps(a.WriteOrigin, announce(a), a.WriteNotes, rescued.Write, t.watch.Write, requeueIfTold(a))
		if err := writes(tx); err != nil || end.Status.Finished() {
			return err
		}
		// The carry file must never be older than the store's copy, so it is written before the commit.
		err := a.Home.WriteCarry(stored)
		crash.At(crash.CarryWritten)
		return err
	})
}

// syncWork puts the attempt's commits and snapshots on the disk, so that no power cut leaves the record without them.
func syncWork(a *attempt.Attempt) error {
	dirs := []string{a.Dir}
	if checkout := a.Run.Checkout; checkout != nil {
		dirs = append(dirs, string(checkout.CommonDir))
		if v := vault.Existing(checkout); v != nil {
			dirs = append(dirs, v.Dir())
		}
	}
	return disk.Sync(dirs...)
}

// keptCheck is how the check ended in an earlier attempt, if this one has not had to repeat it.
func keptCheck(a *attempt.Attempt) string {
	if a.Task.Work.Open && a.State().HasPassed(task.Check) {
		return a.Task.Work.Check
	}
	return ""
}

// describeWork brings w up to what the attempt has left.
func describeWork(a *attempt.Attempt, w *record.Work, left workspace.Left, rescued *rescue.Rescued) {
	w.Saved = cmp.Or(rescued.Work, w.Saved)
	report := a.Result.Report
	if report == nil {
		return
	}
	w.Head, w.Commits, w.Own = a.Head(), report.CommitCount, nil
	if authors := report.Authors(); authors.Mixed() {
		w.Own = authors.Own
	}
	if len(left.Commits) > 0 {
		w.Head, w.Commits = left.Commits[0].OID, len(left.Commits)
	}
	w.Left, w.Operation, w.LandedOn = report.Summary(), git.Operation(report.Operation), left.LandedOn
	w.Open = report.Changed() || w.Commits > 0 || left.Unimported
	if !w.Open {
		w.Carry, w.Origins, w.Unattributed, w.On = nil, nil, nil, ""
		return
	}
	// A new origin is of a path that was not the task's when this attempt began, so it replaces an old one.
	origins := map[text.Raw]git.OID{}
	maps.Copy(origins, w.Origins)
	maps.Copy(origins, rescued.Origins)
	w.Carry, w.Origins, w.Unattributed, w.On = a.Result.Carry, origins, a.StillUnattributed(), cmp.Or(left.Branch, report.Branch)
}

// announce returns the write that tells the journal how the task stands.
func announce(a *attempt.Attempt) func(*store.Tx) error {
	t := a.Task
	kind, message := journal.TaskAborted, t.Outcome()+": "+text.Line(t.Diagnosis, 500)
	switch {
	case t.Status == task.Done && t.Work.DoneIn != a.Row.Number:
		kind, message = journal.TaskDone, "is done as before; the follow-up changed nothing"
	case t.Status == task.Done && t.Work.Commits > 0:
		kind, message = journal.TaskDone, t.Outcome()+", "+text.Count(t.Work.Commits, "commit")
	case t.Status == task.Done:
		kind, message = journal.TaskDone, t.Outcome()
	case t.Status == task.Skipped && a.Run.Attended:
		kind, message = journal.TaskSkipped, "skipped"
	case t.Status == task.Skipped:
		kind, message = journal.TaskSkipped, "skipped by the agent"
	case t.Status == task.Failed:
		kind = journal.TaskFailed
	case t.Status == task.Waiting:
		kind = journal.TaskWaiting
	}
	detail := a.Outstanding(message, t.Reason, a.Result.Report)
	detail.Base, detail.Head, detail.Question = t.Work.Base, t.Work.Head, t.Question
	return a.Event(kind, detail)
}

// cleanUp follows the record of the end. No part of it depends on another.
func (t *try) cleanUp(ctx context.Context, rescued *rescue.Rescued) error {
	a := t.a
	var errs []error
	if a.Task.Status.Finished() {
		errs = append(errs, a.Home.WriteCarry(a.Task))
	}
	errs = append(errs, hold.Spec{Dir: a.HoldDir()}.Remove(), dropAside(ctx, a))
	errs = append(errs, rescue.Push(ctx, a.Home, a.Settings, a.Task, rescued.Refs...))
	t.ws.Close(ctx)
	if len(a.Notes()) > 0 {
		errs = append(errs, a.Home.Update(ctx, a.WriteNotes))
	}
	return errors.Join(errs...)
}
