package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/engine/coder"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/gate/keeper"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace"
)

// workStep has the coder work. The commit that it ends on becomes the candidate.
type workStep struct {
	a     *attempt.Attempt
	coder coder.Coder
	base  baseCheck
	begun bool
}

func (s *workStep) Run(ctx context.Context, prompt string) (attempt.Outcome, error) {
	if !s.begun && prompt == "" {
		if err := s.base.try(ctx); err != nil {
			return attempt.Outcome{}, s.a.EndUnstarted(ctx, err)
		}
		if err := bringBack(ctx, s.a); err != nil {
			return attempt.Outcome{}, err
		}
	}
	s.begun = true
	s.a.Latest = nil
	if err := s.coder.Code(ctx, prompt); err != nil {
		return attempt.Outcome{}, err
	}
	if report := s.a.Result.Report; report != nil {
		s.a.Latest, _ = report.Scan()
	}
	return attempt.Passed(task.Work, s.a.Head()), nil
}

// checkStep runs the project's check command, and sends the work back while that fails.
type checkStep struct {
	a    *attempt.Attempt
	ws   workspace.Workspace
	gate keeper.Keeper
}

func (s checkStep) Run(ctx context.Context, _ string) (attempt.Outcome, error) {
	failure, err := s.check(ctx, task.Checking)
	switch state := s.a.State(); {
	case err != nil:
		return attempt.Outcome{}, err
	case failure == nil:
		return attempt.Passed(task.Check, s.a.Head()), nil
	case state.MayRevise(task.Check):
		prompt, err := failure.Prompt()
		return attempt.Outcome{Event: task.Revise{}, Prompt: prompt}, err
	case !s.a.Run.Attended:
		failure.How += fmt.Sprintf(" after %d fix rounds", state.Progress.Rounds[task.Check])
	}
	end, before := attempt.Stopf(task.CheckFailed, "%s", failure), s.a.Failing
	end.Inherited = before != nil && task.Gist(before.Output) != "" && task.Gist(before.Output) == task.Gist(failure.Output)
	return attempt.Outcome{}, end
}

// check returns nil if the command passed, or if the project has none.
func (s checkStep) check(ctx context.Context, phase task.Phase) (*work.CheckFailure, error) {
	a, line := s.a, s.a.Settings.Check
	if line == "" {
		return nil, nil
	}
	if err := a.Enter(ctx, phase, "$ "+text.Line(line, 200)); err != nil {
		return nil, err
	}
	crash.At(crash.CheckRecorded)
	a.Log.Begin(transcript.Heading{Step: transcript.Check, Title: line})
	command := a.Command(line, a.Settings.CheckTimeout)
	command.Turn = a.Result.So.Turns
	if a.Gated {
		command.Hold = a.Hold
	}
	a.Latest = nil
	output := &text.TailBuffer{Limit: work.CheckOutput}
	exit, err := s.ws.Exec(ctx, command, io.MultiWriter(a.Log, output))
	if errors.Is(err, attempt.ErrTold) {
		// The agent goes on, and must not be blamed for what the command has written so far.
		_, excuseErr := s.excuse(context.WithoutCancel(ctx))
		return nil, cmp.Or(excuseErr, err)
	} else if err != nil {
		return nil, err
	}
	// What the command has found is recorded, even if a message comes now.
	ctx = context.WithoutCancel(ctx)
	crash.At(crash.CheckEnded)
	// A push that got past the hold ends the attempt, but the check goes on record first.
	pushErr := s.gate.RereadPushes(ctx)
	changed, err := s.record(ctx, phase, exit)
	if err = cmp.Or(err, pushErr); err != nil {
		return nil, err
	}
	if exit.Passed() {
		a.Run.Checks.Passed(line, a.Head())
		return nil, nil
	}
	return &work.CheckFailure{
		Command: line, How: exit.String(), Output: strings.ToValidUTF8(a.Masker.Mask(output.String()), "?"),
		Left: changed[:min(len(changed), donecheck.MaxListed)],
	}, nil
}

// record stores how the command ended. It returns the paths that the command has changed, which are not blamed on the agent.
func (s checkStep) record(ctx context.Context, phase task.Phase, exit executor.Exit) (changed []string, err error) {
	a := s.a
	outcome := exit.String()
	if phase == task.Merging {
		outcome += " on the merge with " + a.Place.Target
	}
	detail := a.Detail("the check " + outcome)
	detail.Check = a.Masker.Mask(outcome)
	a.Checked = detail.Check
	return s.excuse(ctx, a.Event(journal.TaskChecked, detail))
}

// excuse keeps the paths that the command has changed from being blamed on the agent. It stores that together with also.
func (s checkStep) excuse(ctx context.Context, also ...func(*store.Tx) error) (changed []string, err error) {
	a := s.a
	if a.Row.Baseline != nil {
		if a.Row.Baseline, changed, err = a.Row.Baseline.Excuse(ctx, a.Result.Report); err != nil {
			return nil, err
		}
		a.Latest = a.Row.Baseline.ExcusingScan()
	}
	return changed, a.Home.Update(ctx, a.WriteRow, store.Steps(also...), s.ws.Excuse(changed))
}
