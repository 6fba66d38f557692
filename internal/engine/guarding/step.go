// Package guarding is the pipeline's step for the guards. It has them read all that an attempt would merge or
// publish, runs the check for evidence where they need some, and sends what they find back to the agent.
package guarding

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/guard"
	"github.com/belay-run/belay/internal/gate/keeper"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace"
)

// Step guards one attempt.
type Step struct {
	a      *attempt.Attempt
	ws     workspace.Workspace
	gate   keeper.Keeper
	policy *guard.Policy
	// overrule, if set, is a person's word against the findings that are on record.
	overrule *gate.Overrule
	// checked are the commits that have passed the check as a session pushed them.
	checked []git.OID
}

// Open fixes what the guards go by, also for the pushes that the agent will make.
func Open(ctx context.Context, a *attempt.Attempt, ws workspace.Workspace, k keeper.Keeper, overrule *gate.Overrule) (*Step, error) {
	policy, err := policyOf(ctx, a)
	if a.Hold != nil && a.Hold.Passing {
		a.Hold.Guards = policy
	}
	return &Step{a: a, ws: ws, gate: k, policy: policy, overrule: overrule}, err
}

// Recover is [Open] for an attempt that was killed, and is only to be concluded. It goes by no allow-list, which the agent may have written.
func Recover(a *attempt.Attempt) *Step {
	policy := settingsOf(a)
	addBaseline(a, policy)
	return &Step{a: a, policy: policy}
}

// Run guards the candidate, and the pushes that wait.
func (s *Step) Run(ctx context.Context, _ string) (attempt.Outcome, error) {
	a := s.a
	if err := a.Enter(ctx, task.Guarding, ""); err != nil {
		return attempt.Outcome{}, err
	}
	crash.At(crash.GuardsRecorded)
	subject, err := s.gather(ctx)
	if err != nil {
		return attempt.Outcome{}, err
	}
	if a.Row.Reopened() && a.Guarded != nil && slices.Equal(subject.tips(), a.Guarded) {
		if len(task.Stopping(a.Flags)) == 0 {
			return attempt.Passed(task.Guards, a.Head()), nil
		} else if s.overrule != nil {
			return s.overruled(ctx, subject)
		}
	}
	found, output, err := s.inspect(ctx, subject)
	if err != nil {
		return attempt.Outcome{}, err
	}
	stopping := s.keep(found)
	a.Guarded, a.GuardedPushes = subject.tips(), nil
	switch {
	case len(stopping) == 0:
		return s.passed(ctx, subject)
	case a.State().MayRevise(task.Guards):
		return s.handBack(work.GuardFailure{Flags: stopping, Output: output}, subject)
	}
	return attempt.Outcome{}, s.stop(ctx, stopping, subject)
}

// keep puts findings on the task, and returns those that stop it.
func (s *Step) keep(found *guard.Findings) []task.Flag {
	a := s.a
	a.Flags, a.Private = found.Flags(), scan.NewIgnored(slices.Concat(a.Private, found.Private))
	for i, flag := range a.Flags {
		a.Flags[i].Message = a.Masker.Mask(flag.Message)
	}
	return task.Stopping(a.Flags)
}

// Conclude is for an attempt that ends before its commits have passed the guards. They stay in the repository,
// and a later push would take them for the user's, so what stands in them goes on the ledger now.
func (s *Step) Conclude(ctx context.Context, end attempt.End) error {
	a := s.a
	if end.Reason == task.Guarded || a.State().HasPassed(task.Guards) {
		return nil
	}
	line, err := s.ownLine(ctx, nil)
	if err != nil || len(line.Own) == 0 {
		return err
	}
	found := s.policy.NewFindings()
	if err := found.Read(ctx, line); err != nil {
		return err
	}
	if found.NeedsEvidence() {
		for _, w := range found.Tests.Weakened {
			found.Stop(task.Tests, text.Raw(w.Path), "%s; the old tests have not been tried", w.How)
		}
	}
	a.Guarded = nil
	if stopping := s.keep(found); len(stopping) > 0 {
		return s.record(ctx, stopping, line.Own)
	}
	return a.Run.Approvals.Clear(ctx, a.Task.ID, line.Own)
}

// record puts stopped commits on the ledger, so that no other task's push or pull request carries them.
func (s *Step) record(ctx context.Context, stopping []task.Flag, commits []git.OID) error {
	return s.a.Run.Approvals.Append(ctx, approval.Entry{Kind: approval.Stopped, Task: s.a.Task.ID, Guard: stopping[0].Guard, Commits: commits})
}

func (s *Step) passed(ctx context.Context, subject subject) (attempt.Outcome, error) {
	a := s.a
	outcome := attempt.Passed(task.Guards, a.Head())
	var events []func(*store.Tx) error
	for _, flag := range a.Flags {
		events = append(events, a.Event(journal.TaskFlagged, a.Detail("flagged: "+flag.String())))
	}
	if events != nil {
		outcome.Record, outcome.Then = store.Steps(events...), func() {}
	}
	if slices.Contains(a.Task.Allowed, task.Secret) {
		return outcome, a.Run.Approvals.Excuse(ctx, a.Task.ID, subject.line.Own, "its task's --allow", "")
	}
	return outcome, a.Run.Approvals.Clear(ctx, a.Task.ID, subject.commits())
}

func (s *Step) handBack(failure work.GuardFailure, subject subject) (attempt.Outcome, error) {
	a := s.a
	a.Helped(record.GuardFix)
	for _, d := range subject.pushes {
		failure.Pushes = append(failure.Pushes, d.Shown("."))
	}
	detail := a.Detail("handed back: " + text.Line(describe(failure.Flags, "; "), 500))
	detail.Reason = task.Guarded
	prompt, err := failure.Prompt()
	return attempt.Outcome{
		Event: task.Revise{}, Prompt: prompt, Record: store.Steps(a.WriteOrigin, a.Event(journal.TaskHandedBack, detail)),
		Then: func() { crash.At(crash.GuardsHandedBack) },
	}, err
}

func (s *Step) stop(ctx context.Context, stopping []task.Flag, subject subject) error {
	a := s.a
	a.GuardedPushes = gate.Waiting(subject.pushes, a.Repo)
	if err := s.record(ctx, stopping, subject.line.Own); err != nil {
		return err
	}
	crash.At(crash.GuardsStopped)
	again := fmt.Sprintf("to have the agent try again: belay task reset %d", a.Task.ID)
	if a.Task.Wraps != nil {
		again = "mend it in the next belay wrap"
	}
	return attempt.Stopf(task.Guarded, "%s;\nsee the change with: belay task diff %d; %s", describe(stopping, ";\n"), a.Task.ID, again)
}

// overruled lets the findings stand as flags.
func (s *Step) overruled(ctx context.Context, subject subject) (attempt.Outcome, error) {
	a := s.a
	by, reason := s.overrule.By, a.Masker.Mask(s.overrule.Reason)
	detail := a.Detail(fmt.Sprintf("%s overruled the guards (%s): %s", by, text.Line(describe(task.Stopping(a.Flags), "; "), 300), reason))
	detail.By, detail.Verdict = access.Actor(by), task.Overruled
	a.Flags = slices.Clone(a.Flags)
	for i, flag := range a.Flags {
		if flag.Stops {
			a.Flags[i].Stops, a.Flags[i].Message = false, fmt.Sprintf("%s (overruled by %s: %s)", flag.Message, by, text.Line(reason, 500))
		}
	}
	outcome := attempt.Passed(task.Guards, a.Head())
	outcome.Record, outcome.Then = a.Event(journal.GuardOverruled, detail), func() { crash.At(crash.GuardsOverruled) }
	return outcome, a.Run.Approvals.Excuse(ctx, a.Task.ID, subject.commits(), by, reason)
}

func describe(flags []task.Flag, separator string) string {
	lines := make([]string, len(flags))
	for i, flag := range flags {
		lines[i] = flag.String()
	}
	return strings.Join(lines, separator)
}

// waiting lists the pushes that would be sent, and those that are blocked although the agent could mend them.
func (s *Step) waiting(ctx context.Context) ([]*gate.Delivery, error) {
	plan, err := s.gate.Pushes(ctx)
	return slices.DeleteFunc(slices.Clone(plan), func(d *gate.Delivery) bool { return d.Status != gate.Held && len(d.Adds) == 0 }), err
}
