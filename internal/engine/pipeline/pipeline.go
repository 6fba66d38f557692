// Package pipeline takes a task through its steps once: work, check, guards, review and deliver.
//
// An attempt is begun in begin.go, runs in the loop below, and is recorded in finish.go.
// recover.go ends an attempt that was killed, with the same calls as a normal end.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/deliver"
	"github.com/belay-run/belay/internal/engine/coder"
	"github.com/belay-run/belay/internal/engine/guarding"
	"github.com/belay-run/belay/internal/engine/notice"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/keeper"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/ports"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/stalelock"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
	"github.com/belay-run/belay/internal/workspace/obstacle"
)

// Pipeline makes the attempts of one run. It is safe for concurrent use.
type Pipeline struct {
	Run        *attempt.Run
	Workspaces *workspace.Manager
	Coder      coder.Kind
	Queue      mergequeue.Queue
	Notice     *notice.Run
	// Reopen sends tasks through the gate again, without their agent. With Overrule, a person's approval stands in for the review.
	Reopen   bool
	Overrule *gate.Overrule
	// Started, if set, adds to the transaction that starts an attempt.
	Started func(*store.Tx, task.ID) error
}

// Job asks for one attempt.
type Job struct {
	Task     task.ID
	Settings *config.Config
	// Isolation is for a task that has no unfinished work.
	Isolation task.Isolation
	// From, if set, is the commit that a new branch is cut from, in place of its target's tip.
	From git.OID
	// StandsInFor is the outage of the project's agent, if the settings are those of the fallback.
	StandsInFor record.Outage
	// Await, if set, comes before the work is delivered, and returns when nothing stands in the way of that.
	Await func(context.Context, *attempt.Attempt) error
	// Exhausted, if set, reports whether the run will give the task up after such an ending.
	Exhausted func(task.Ending) bool
}

// try is an attempt with the parts that it has been given.
type try struct {
	a        *attempt.Attempt
	ws       workspace.Workspace
	watch    *notice.Watch
	gate     keeper.Keeper
	guards   *guarding.Step
	delivery deliver.Delivery
	steps    map[task.Step]attempt.Step
	await    func(context.Context, *attempt.Attempt) error
}

// errReplaced ends an attempt after which nothing that was on record can be relied on.
var errReplaced = errors.New("the repository was removed, replaced or broken")

// runSteps is the whole of an attempt. It returns nil once every step has passed the same commit.
func (t *try) runSteps(ctx context.Context) error {
	a := t.a
	if err := t.resume(ctx); err != nil {
		return err
	}
	var prompt string
	for a.State().Progress.Step != task.End {
		outcome, err := t.takeStep(ctx, prompt)
		if err != nil || t.watch.Replaced() {
			return cmp.Or(err, errReplaced)
		}
		if err := a.Apply(outcome.Event); err != nil {
			return err
		}
		if outcome.Record != nil {
			if err := a.Save(ctx, outcome.Record); err != nil {
				return err
			}
			outcome.Then()
		}
		prompt = outcome.Prompt
	}
	return nil
}

// resume spares the agent where its work is finished already.
func (t *try) resume(ctx context.Context) error {
	a := t.a
	if !a.Row.Reopened() && !a.State().Approved() && !a.State().HasPassed(task.Guards) {
		return nil
	}
	if err := a.Inspect(ctx); err != nil {
		return err
	}
	facts, err := t.gate.Facts(ctx)
	if err != nil {
		return err
	}
	report := a.Result.Report
	facts.Reopened, facts.Head = a.Row.Reopened(), a.Head()
	facts.Complete = report != nil && report.CommitCount > 0 && (!a.Rules.Committed || !report.Outstanding())
	return a.Apply(facts)
}

// Attempt takes a task through the pipeline once. It returns no result if somebody changed the task before it could start.
// If the workspace could not be made ready, the error is a [*task.Pause].
func (p *Pipeline) Attempt(ctx context.Context, job Job) (_ *Result, err error) {
	reserved, release, portsErr := ports.Reserve(ctx)
	defer func() { err = errors.Join(err, release()) }()
	t, err := p.begin(ctx, job, reserved)
	if kind := fault.KindOf(err); (kind == fault.Refused || kind == fault.NotFound) && p.withdrawn(ctx, job.Task) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("task %d was not started: %w", job.Task, err)
	}
	crash.At(crash.AttemptRecorded)
	a := t.a
	if portsErr != nil {
		a.Note(portsErr.Error())
	}
	t.await = job.Await
	ctx, endListening := p.Run.UntilStopped(ctx, job.Task)
	defer endListening()
	ctx, endPatience := a.Patient(workspace.WithoutUntrustedHooks(ctx, a.Place, a.Settings))
	defer endPatience()
	err = t.runAndClose(proc.WithTag(ctx, a.Row.Tag))
	end, known := t.ending(ctx, err)
	if !known {
		// What the tree holds is unknown, so the attempt stays open for recovery.
		return nil, fmt.Errorf("task %d: %w\nits work is still in the tree; go on with: belay run", job.Task, err)
	}
	if end.Status != task.Done && a.Repo != nil {
		removeLeftLocks(context.WithoutCancel(ctx), a)
	}
	if lock := obstacle.IndexLock(a.Repo); lock != "" && a.Result.Report.Outstanding() {
		a.Note(obstacle.LockedOut(lock))
	}
	a.Result.Carry.KeepExcused(a.Row.Baseline)
	result, finishErr := t.finish(context.WithoutCancel(ctx), end, job.Exhausted)
	if result != nil {
		result.Unavailable = ctx.Err() == nil && sandbox.IsUnavailable(err)
		if result.Halt == nil && errors.Is(err, git.ErrUnseen) {
			result.Halt = notice.Unseen(a.Task.ID, err)
		}
	}
	return result, finishErr
}

// removeLeftLocks clears up after a git that was killed during the attempt, by belay or by the agent.
func removeLeftLocks(ctx context.Context, a *attempt.Attempt) {
	removed, err := stalelock.RemoveSince(ctx, a.Repo, a.Row.Started)
	if len(removed) > 0 {
		a.Note(stalelock.Note(removed))
	}
	if err != nil {
		a.Notef("belay could not remove what a killed git has left: %v", err)
	}
}

// ending says how an attempt ends whose steps have returned err. It reports false for a failure of belay's own.
func (t *try) ending(ctx context.Context, err error) (attempt.End, bool) {
	end, ended := errors.AsType[attempt.End](err)
	switch {
	case err == nil:
		return t.done(), true
	case t.watch.Broken(context.WithoutCancel(ctx)):
		forgetRepository(t.a)
		t.a.Result = work.Result{So: t.a.Result.So}
		return attempt.Stopf(task.Interrupted, "%v", errReplaced), true
	case ended:
		return end, true
	case ctx.Err() != nil:
		return t.interrupted(ctx, context.Cause(ctx).Error()), true
	case sandbox.IsUnavailable(err), errors.Is(err, git.ErrUnseen):
		return t.interrupted(ctx, err.Error()), true
	}
	return attempt.End{}, false
}

// runAndClose is runSteps, and ends what is only for the steps.
func (t *try) runAndClose(ctx context.Context) error {
	a := t.a
	err := t.runSteps(ctx)
	t.watch.Stop()
	t.delivery.Release()
	if logErr := a.Log.Close(); logErr != nil {
		a.Note(logErr.Error())
	}
	return err
}

// withdrawn reports whether a task has left the queue. One that has not would be picked again at once.
func (p *Pipeline) withdrawn(ctx context.Context, id task.ID) bool {
	t, err := p.Run.Home.Task(ctx, id)
	return fault.KindOf(err) == fault.NotFound || err == nil && !p.Reopen && (t.Status != task.Pending || t.Progress.StoppedIn == p.Run.ID)
}
