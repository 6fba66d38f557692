package run

import (
	"context"
	"fmt"
	"time"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
)

// pursue is the pipeline: WORK, the check, the review, the merge and the
// publishing, with fix rounds. It leaves its verdict in a.result.
func (a *attempt) pursue(ctx context.Context) error {
	from, err := a.firstStep(ctx)
	for fix := ""; err == nil; from = atWork {
		if fix, err = a.pass(ctx, from, fix); fix == "" {
			break
		}
	}
	return err
}

// pass goes through the pipeline once. It returns the prompt for a fix round, or "".
func (a *attempt) pass(ctx context.Context, from step, followUp string) (fix string, err error) {
	if from <= atCheck {
		err = a.workUntilChecked(ctx, followUp, from)
	}
	switch {
	case err != nil || a.stopped():
	case from <= atReview:
		fix, err = a.review(ctx)
	case from == atOverrule:
		err = a.overrule(ctx)
	}
	if err != nil || fix != "" || a.stopped() {
		return fix, err
	}
	return a.deliver(ctx)
}

// workUntilChecked has the agent work until the check passes.
func (a *attempt) workUntilChecked(ctx context.Context, followUp string, from step) (err error) {
	for fixes := 0; ; fixes, from = fixes+1, atWork {
		spec := a.spec
		switch spec.FollowUp = followUp; {
		case from != atWork:
		case a.MultiAgent && followUp == "":
			err = a.team(ctx)
		default:
			err = a.work(ctx, spec)
		}
		if err != nil || a.stopped() {
			return err
		}
		failure, err := a.check(ctx, task.Checking)
		if err == nil && failure == nil && a.place.Isolation.Merges() {
			a.place.Checked = git.OID(a.result.Report.Head)
		}
		if err != nil || failure == nil || a.stopped() {
			return err
		}
		if fixes == work.MaxCheckFixes || !a.canFix() {
			if a.Session == nil {
				failure.How += fmt.Sprintf(" after %d fix rounds", fixes)
			}
			a.conclude(task.CheckFailed, failure.String())
			return nil
		}
		if followUp, err = failure.Prompt(); err != nil {
			return err
		}
	}
}

// stopped reports whether the attempt goes no further.
func (a *attempt) stopped() bool {
	return a.result.Reason != "" || a.result.Signal == work.SignalSkipped
}

func (a *attempt) conclude(reason task.Reason, why string) {
	a.result.Reason, a.result.Why = reason, why
}

// enter records the phase before its work begins.
func (a *attempt) enter(ctx context.Context, phase task.Phase, action string) error {
	changed := a.row.Phase != phase
	a.row.Phase, a.row.Carry = phase, a.result.Carry
	a.progress(action)
	if !changed {
		return nil
	}
	return a.Update(ctx, a.save)
}

func (a *attempt) work(ctx context.Context, spec work.Spec) error {
	if spec.BudgetUSD = a.CostLimit - a.spent(); a.CostLimit == 0 {
		spec.BudgetUSD = 0
	} else if spec.BudgetUSD <= 0 {
		a.conclude(task.CostLimit, "the cost limit is reached")
		return nil
	}
	if a.MultiAgent && a.row.Role != spec.Role {
		// A new role is recorded as a new phase is.
		a.row.Role, a.row.Phase = spec.Role, ""
	}
	if err := a.enter(ctx, task.Working, ""); err != nil {
		return err
	}
	spec.Baseline, spec.So, spec.Saved = a.row.Baseline, a.result.So, a.result.Saved
	if a.TaskTimeout > 0 {
		spec.Timeout = max(a.TaskTimeout-a.agentTime, time.Nanosecond)
	}
	started, waited := time.Now(), a.mirror.Waited()
	result, err := a.executor.Work(ctx, spec, watcher{a.log, a, spec.Role, ctx})
	if err != nil {
		if a.isolated() && result.Report != nil {
			a.result = result
		}
		return err
	}
	crash.At(crash.WorkEnded)
	a.agentTime += time.Since(started) - (a.mirror.Waited() - waited)
	a.result = result
	a.note(result.Notes...)
	if result.Reason == task.TimedOut && (!a.isolated() || result.Why == "") {
		a.result.Why = fmt.Sprintf("the agent did not finish within %s (--task-timeout)", a.TaskTimeout)
	}
	if err := a.recordResult(ctx); err != nil || a.gate.State == nil {
		return err
	}
	return a.takePushes(ctx, result.Held)
}
