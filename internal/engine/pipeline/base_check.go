package pipeline

import (
	"context"
	"fmt"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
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
	lack, lacks := b.lack(a.Failing)
	if !lacks || lack.MayBeMadeBy(a.Task, a.Fresh) {
		a.Notef("the check %s in a copy of the task's base", a.Failing.How)
		return a.Home.Update(ctx, a.WriteNotes)
	}
	return b.cannotRun(lack)
}

// cannotRun stops the run, since every task would fail. A task of the list with a check of its own fails alone.
func (b baseCheck) cannotRun(lack preflight.Lack) attempt.End {
	a := b.a
	why := fmt.Sprintf("the check (%s) cannot run: %s", text.Line(a.Settings.Check, 200), lack.Said)
	own := a.Settings.OwnCheck
	if own && !a.Task.OneOff {
		end := attempt.Stopf(task.CheckFailed, "%s", why)
		end.Remedy = task.EditCheck
		return end
	}
	remedies := []task.Remedy{task.EditCheck.For(a.Task.ID).To("correct it")}
	if !own {
		remedies = []task.Remedy{
			task.ChangeSetting.With(string(config.CheckCommand), "CMD").To("correct it"),
			task.EditCheck.For(a.Task.ID).To("or, if this task is to write it, give the task another"),
		}
	}
	if a.Fresh {
		remedies = append(remedies, task.ChangeSetting.With("workspace.setup", "CMD").To("or install what a new worktree lacks"))
	}
	end := attempt.Stopf(task.Interrupted, "%s", why)
	end.Halt = task.CheckCannotRun.Pausef(a.Task.ID, "%s", a.Masker.Mask(why)).ThenRun(remedies...)
	return end
}

// run tries the check in a copy, so that it leaves nothing for the agent to commit. A copy lacks build output
// and uncommitted edits, so the workspace itself has the last word on a check that cannot run.
func (b baseCheck) run(ctx context.Context) (*work.CheckFailure, error) {
	a := b.a
	if err := a.Inspect(ctx); err != nil {
		return nil, err
	}
	if err := a.Enter(ctx, task.Checking, "the base: $ "+text.Line(a.Settings.Check, 200)); err != nil {
		return nil, err
	}
	if err := a.Home.Update(ctx, a.Event(journal.TaskSettingUp, a.Detail("tries the check on its base"))); err != nil {
		return nil, err
	}
	if a.Base() != "" {
		failure, err := b.exec(ctx, "on the base", &trial.Spec{Variant: git.Variant{Commit: a.Base()}})
		if _, lacks := b.lack(failure); !lacks || err != nil {
			return failure, err
		}
	}
	failure, err := b.exec(ctx, "before the first turn", nil)
	if err != nil {
		return nil, err
	}
	return failure, b.excuse(ctx)
}

func (b baseCheck) lack(failure *work.CheckFailure) (preflight.Lack, bool) {
	if failure == nil {
		return preflight.Lack{}, false
	}
	return preflight.CheckLacks(failure.Command, failure.Code, failure.Output, b.a.Dir)
}

func (b baseCheck) exec(ctx context.Context, how string, copied *trial.Spec) (*work.CheckFailure, error) {
	a := b.a
	a.Log.Begin(transcript.Heading{Step: transcript.Check, Title: a.Settings.Check + " (" + how + ")"})
	failure, err := a.TryCheck(ctx, b.ws, copied)
	crash.At(crash.BaseChecked)
	return failure, err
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
	return a.Home.Update(ctx, a.WriteRow, b.ws.Excuse(changed))
}
