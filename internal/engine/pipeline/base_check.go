package pipeline

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/trial"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace"
)

// baseCheck runs the check command before a task's first turn, unless the run knows how it ends on that commit.
type baseCheck struct {
	a  *attempt.Attempt
	ws workspace.Workspace
}

// try notes on the attempt a check that fails already. For one that cannot run, the error is an [attempt.End].
func (b baseCheck) try(ctx context.Context) (err error) {
	a := b.a
	if a.Settings.Check == "" || a.Run.Attended || a.Task.Work.Open {
		return nil
	}
	if a.Failing, err = a.Run.Checks.Once(a.Settings.Check, a.Base(), func() (*work.CheckFailure, error) { return b.run(ctx) }); a.Failing == nil {
		return err
	}
	lack, lacks := preflight.CheckLacks(a.Settings.Check, a.Failing.Code, a.Failing.Output, a.Dir)
	if !lacks || lack.MayBeMadeBy(a.Task, a.Fresh) {
		a.Notef("the check %s before the task began", a.Failing.How)
		return a.Home.Update(ctx, a.WriteNotes)
	}
	return b.cannotRun(lack)
}

// cannotRun stops the run, since every task would fail. A task of the list with a check of its own fails alone.
func (b baseCheck) cannotRun(lack preflight.Lack) attempt.End {
	a := b.a
	why := fmt.Sprintf("the check (%s) cannot run: %s", text.Line(a.Settings.Check, 200), lack.Said)
	own := a.Task.Settings[string(config.CheckCommand)] != ""
	if own && !a.Task.OneOff {
		end := attempt.Stopf(task.CheckFailed, "%s", why)
		end.Remedy = task.EditCheck
		return end
	}
	end := attempt.Stopf(task.Interrupted, "%s", why)
	end.Halt = task.CheckCannotRun.Pausef(a.Task.ID, "%s", a.Masker.Mask(why))
	if own {
		end.Halt.ThenRun(task.EditCheck.For(a.Task.ID).To("correct it"))
		return end
	}
	end.Halt.Offer(task.ChangeSetting.With(string(config.CheckCommand), "CMD").To("correct it"))
	if a.Fresh {
		end.Halt.Offer(task.ChangeSetting.With("workspace.setup", "CMD").To("or install what a new worktree lacks"))
	}
	end.Halt.ThenRun(task.EditCheck.For(a.Task.ID).To("or, if this task is to write it, give the task another"))
	return end
}

func (b baseCheck) run(ctx context.Context) (*work.CheckFailure, error) {
	a, line := b.a, b.a.Settings.Check
	if err := a.Inspect(ctx); err != nil {
		return nil, err
	}
	if err := a.Enter(ctx, task.Checking, "the base: $ "+text.Line(line, 200)); err != nil {
		return nil, err
	}
	a.Log.Begin(transcript.Heading{Step: transcript.Check, Title: line + " (on the base)"})
	command := a.Command(line, a.Settings.CheckTimeout)
	if a.Gated {
		command.Hold = &hold.Spec{Dir: a.HoldDir() + "/base", Workspace: text.Raw(a.Dir), Own: a.Repo, Refuse: true}
	}
	output := &text.TailBuffer{Limit: work.CheckOutput}
	exit, err := b.ws.Exec(ctx, command, io.MultiWriter(a.Log, output))
	if err != nil {
		return nil, err
	}
	crash.At(crash.BaseChecked)
	if err := b.excuse(ctx); err != nil || exit.Passed() {
		return nil, err
	}
	return &work.CheckFailure{Command: line, How: exit.String(), Code: exit.Code, Output: strings.ToValidUTF8(a.Masker.Mask(output.String()), "?")}, nil
}

// excuse keeps what the command has changed from being blamed on the agent.
func (b baseCheck) excuse(ctx context.Context) (err error) {
	a := b.a
	if a.Row.Baseline == nil {
		return nil
	}
	var changed []string
	if a.Row.Baseline, changed, err = a.Row.Baseline.Excuse(ctx, a.Result.Report); err != nil {
		return err
	}
	a.CheckLeft = changed[:min(len(changed), donecheck.MaxListed)]
	if now := a.Row.Baseline.ExcusingScan(); now != nil {
		a.CheckMade = trial.Made(a.Row.Baseline.Scan(), now, a.Settings.Workspace.Caches)
	}
	return a.Home.Update(ctx, a.WriteRow, b.ws.Excuse(changed))
}
