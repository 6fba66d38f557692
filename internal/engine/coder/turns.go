package coder

import (
	"context"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// turns runs an agent's turns in a workspace, and writes down what comes of them.
type turns struct {
	a     *attempt.Attempt
	gate  Gate
	brief work.Brief
	run   func(context.Context, work.Spec, work.Observer) (work.Result, error)
	// interrupts says that a message cuts a turn short.
	interrupts bool
	// briefed says that the coder's conversation is known to have this attempt's brief.
	briefed bool
}

// take has one role work until it is finished.
func (t *turns) take(ctx context.Context, role task.Role, brief work.Brief, followUp string) error {
	if err := t.converse(ctx, role, brief, followUp); err != nil {
		return err
	}
	if err := recordResult(ctx, t.a); err != nil {
		return err
	}
	return t.conclude(ctx)
}

// work is one WORK operation, within a share of the run's budget and what is left of the task's time.
func (t *turns) work(ctx context.Context, brief work.Brief, followUp string, watching *observer) error {
	a, role := t.a, watching.role
	share, release, err := a.Share(ctx)
	if err != nil {
		return a.EndUnstarted(ctx, err)
	}
	defer release()
	// Only a coder can go on where it was stopped.
	if whole, left := a.Run.Budget.Left(); left && role != task.Coder {
		share = whole
	}
	if a.Row.Role != brief.Role {
		// A new role in a team is recorded as a new phase is.
		a.Row.Role, a.Row.Phase = brief.Role, ""
	}
	if err := a.Enter(ctx, task.Working, ""); err != nil {
		return err
	}
	brief.Failing, brief.CheckLeft, brief.BroughtBack = a.Failing, a.CheckLeft, a.BroughtBack != nil
	if brief.SoFar, err = workSoFar(ctx, a); err != nil {
		return err
	}
	prompt, err := brief.Prompt()
	if err != nil {
		return err
	}
	spec := work.Spec{
		TaskID: a.Task.ID, Attempt: a.Row.Number, Role: role, Project: a.Home.Dir.Root, Dir: a.Dir, Agent: a.Row.Agent,
		Brief: prompt, FollowUp: followUp, Baseline: a.Row.Baseline, Rules: brief.Rules, Hold: a.Hold, Caches: a.Settings.Workspace.Caches,
		Saving: a.Saving(), Saved: a.Result.Saved, So: a.Result.So, Budget: share, Ports: a.Ports, Grace: a.Settings.ExitGrace,
	}
	if limit := a.Run.TaskTimeout; limit > 0 {
		spec.Timeout = max(limit-a.AgentTime, time.Nanosecond)
	}
	started := time.Now()
	result, err := t.run(ctx, spec, watching)
	if err == nil || result.Report != nil {
		a.Result, a.Ignored = result, scan.NewIgnored(slices.Concat(a.Ignored, result.Ignored))
	}
	if err != nil {
		return err
	}
	crash.At(crash.WorkEnded)
	a.AgentTime += time.Since(started)
	a.Note(result.Notes...)
	return nil
}

// conclude hands the pushes to the gate, and returns an [attempt.End] if the last WORK did not finish the task.
func (t *turns) conclude(ctx context.Context) error {
	result := t.a.Result
	if err := t.gate.TakePushes(ctx, result.Held); err != nil {
		return err
	}
	switch {
	case result.Reason == task.TimedOut && result.Why == "":
		return attempt.Stopf(task.TimedOut, "the agent did not finish within %s (--task-timeout)", t.a.Run.TaskTimeout)
	case result.Reason == task.AgentExited && result.Failure != nil && t.a.Settings.OnFallback():
		// The task should not fail for its stand-in, while its own agent will be back.
		t.a.Result.Failure = &agent.Failure{Kind: agent.Outage, Message: result.Failure.Message}
		return attempt.Stopf(task.ProviderUnavailable, "%s", result.Why)
	case result.Reason == task.CostLimit:
		return attempt.Stopf(task.CostLimit, "the agent has spent its share of the run's limit")
	case result.Reason != "":
		return attempt.Stopf(result.Reason, "%s", result.Why)
	case result.Signal == task.SignalSkipped:
		return attempt.End{Status: task.Skipped}
	}
	return nil
}

// recordResult stores what the agent has made in the provenance, unless the target's commits have been mixed into it.
func recordResult(ctx context.Context, a *attempt.Attempt) error {
	p := a.Origin
	if p == nil || a.Result.Report == nil {
		return nil
	}
	if len(a.Place.Made) > 0 {
		a.Helped(record.MergeFix)
	}
	if !slices.Contains(p.Helps, record.MergeFix) {
		snapshot, _ := work.SnapshotOf(a.Result.Saved, a.Repo)
		p.Result, p.Commit, p.Uncommitted = snapshot.Commit, a.Head(), text.Convert[text.Raw](a.Result.Carry.Paths)
		if a.Result.Unsaved {
			p.Result = ""
		}
	}
	return a.Home.Update(ctx, a.WriteOrigin)
}
