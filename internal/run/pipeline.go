package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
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
		err = a.build(ctx, followUp, from)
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

// build has the agent work until the check passes.
func (a *attempt) build(ctx context.Context, followUp string, from step) (err error) {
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
	if err := a.recordResult(ctx); err != nil || a.gate.Gate == nil {
		return err
	}
	return a.takePushes(ctx, result.Held)
}

// check runs the project's own command, and returns nil if it passed or there is none.
func (a *attempt) check(ctx context.Context, phase task.Phase) (*work.CheckFailure, error) {
	line := a.settings.Check
	if line == "" {
		return nil, nil
	}
	if err := a.enter(ctx, phase, "$ "+text.Line(line, 200)); err != nil {
		return nil, err
	}
	crash.At(crash.CheckRecorded)
	if _, err := fmt.Fprintf(a.log, "\n== check: %s\n", line); err != nil {
		return nil, err
	}
	output := &text.TailBuffer{Limit: work.CheckOutput}
	exit, err := a.executor.Exec(ctx, executor.Command{
		Line: line, Project: a.Dir.Root, Dir: a.spec.Dir, Timeout: a.settings.CheckTimeout,
		TaskID: a.task.ID, Attempt: a.row.Number, Turn: a.result.So.Turns, Hold: a.gate.hold,
	}, io.MultiWriter(a.log, output))
	if err != nil {
		return nil, err
	}
	crash.At(crash.CheckEnded)
	if err := a.rereadPushes(ctx); err != nil {
		return nil, err
	}
	var left, leftovers []string
	if a.row.Baseline != nil {
		if a.row.Baseline, left, err = a.row.Baseline.Excuse(ctx, a.result.Report); err != nil {
			return nil, err
		}
		for _, path := range a.row.Baseline.Excused() {
			leftovers = append(leftovers, strings.TrimPrefix(path, a.row.Baseline.Prefix))
		}
	}
	if len(left) > 0 && a.place.Worktree == "" {
		a.note("the check command changed " + text.Paths(left, len(left)) + ", which is not blamed on the agent")
	}
	err = a.Update(ctx, func(tx *store.Tx) error {
		message := "the check " + exit.String()
		if phase == task.Merging {
			message += " on the merge with " + a.place.Target
		}
		err := errors.Join(tx.SaveAttempt(a.row), tx.Record(task.TaskChecked, a.task.ID, a.detail(message)))
		if a.place.Worktree != "" {
			return err
		}
		return errors.Join(err, tx.SetCheckLeftovers(leftovers))
	})
	if err != nil || exit.Passed() {
		return nil, err
	}
	return &work.CheckFailure{
		Command: line, How: exit.String(), Output: strings.ToValidUTF8(a.masker.Mask(output.String()), "?"),
		Left: left[:min(len(left), donecheck.MaxListed)],
	}, nil
}
