package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/engine/pipeline"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/workspace"
)

// after carries out what [task.Retry] decides.
func (s *Scheduler) after(ctx context.Context, j *job, result *pipeline.Result) error {
	if result.Halt != nil {
		return result.Halt
	}
	if result.Pause != nil {
		// That pause is for the sake of later tasks.
		if later, err := s.next(ctx, []task.ID{j.Task}); err != nil {
			return err
		} else if later != nil {
			return result.Pause
		}
	}
	if result.Unavailable {
		return workspace.Unavailable(j.Task, result.Task.Diagnosis)
	}
	if result.Task.Stopped() {
		return nil
	}
	ctx, release := s.Pipeline.Run.UntilStopped(ctx, j.Task)
	defer release()
	if back, err := s.outlastRemote(ctx, result); back || err != nil {
		return err
	}
	streak, next, wait := task.Retry(j.streak, result.Ending, s.Policy)
	j.streak = streak
	if result.Task.Status != task.Pending && next != task.KeepWork || next == task.Postpone {
		j.last = result
	}
	switch next {
	case task.Postpone:
		j.postponed = true
	case task.PauseRun:
		return s.pause(ctx, j, result)
	case task.KeepWork:
		_, err := decision.Handler{Home: s.Pipeline.Run.Home, Settings: j.Settings}.Resolve(ctx, result.LeftWork.ID, task.Recover)
		if fault.KindOf(err) == fault.Refused {
			return nil // A person was quicker.
		} else if err != nil {
			return err
		}
	case task.GoOn:
	}
	return s.wait(ctx, result.Task, wait)
}

// errNoMoreWaits ends the tries of a run that is stopping.
var errNoMoreWaits = errors.New("the run waits no longer")

// outlastRemote waits for a remote that is down, if an agent has failed to push to it. It reports whether that was so, and is not given up.
func (s *Scheduler) outlastRemote(ctx context.Context, result *pipeline.Result) (waited bool, err error) {
	run := s.Pipeline.Run
	if run.Outages == nil || result.Unpushed == nil || result.Ending.Reason != task.UncommittedWork {
		return false, nil
	}
	var waitErr, remoteErr error
	ctx = run.Outages.Retrying(ctx, func(ctx context.Context, o record.Outage) error {
		var due bool
		if due, waitErr = run.Outlast(ctx, result.Task, o); !due {
			return errNoMoreWaits
		}
		return nil
	})
	err = git.Retry(ctx, git.URL(result.PushTo.Remote), "list", func(late bool) error {
		waited, remoteErr = late, run.Checkout.CheckPush(ctx, result.PushTo)
		return remoteErr
	})
	if errors.Is(err, errNoMoreWaits) || ctx.Err() != nil {
		return true, waitErr
	} else if !errors.Is(err, remoteErr) {
		return false, err
	}
	// Any other refusal is for the agent or the user to deal with.
	return waited && remoteErr == nil, nil
}

// pause says why the run stops for a task, and what a person can do.
func (s *Scheduler) pause(ctx context.Context, j *job, result *pipeline.Result) error {
	t, reason := result.Task, task.LeftUncommitted
	switch t.Reason {
	case task.CostLimit:
		return OverBudget(s.Pipeline.Run)
	case task.ProviderUnavailable:
		return s.providerPause(j, t, result.Failure.Kind)
	case task.UnfinishedTurn:
		reason = task.LeftUnfinished
	}
	pause := reason.Pausef(t.ID, "task %d: %s", t.ID, t.Diagnosis).Offer(result.Unpushed...)
	return s.Checkout.WithRemedies(ctx, pause, t, task.ShowLog.For(t.ID).To("see why"), task.Run.With().To("try again"))
}

// OverBudget is the pause of a run that has reached its limit of dollars or of tokens.
func OverBudget(run *attempt.Run) *task.Pause {
	spent, limit, showCost := run.Budget.Spent(), run.Budget.Limit, task.ShowCost.With().To("see where")
	if limit.Tokens > 0 && spent.Tokens() >= limit.Tokens {
		return task.OutOfTokens.Pausef(0, "the run has used %d of its %d tokens", spent.Tokens(), limit.Tokens).
			Offer(showCost, task.RunWithTokens.With().To("go on"))
	}
	return task.OverBudget.Pausef(0, "the run has spent $%.4g of its $%g", spent.Dollars(), limit.USD).
		Offer(showCost, task.RunWithBudget.With().To("go on"))
}

// wait comes before another attempt at t.
func (s *Scheduler) wait(ctx context.Context, t *record.Task, wait time.Duration) error {
	if wait <= 0 {
		return nil
	}
	run, until := s.Pipeline.Run, time.Now().Add(wait)
	message := fmt.Sprintf("retrying in %s, at %s", wait.Round(time.Second), until.Format("Mon 15:04:05"))
	if err := run.Home.Record(ctx, journal.SessionWaiting, t.ID, journal.Detail{Message: message, Run: run.ID, Until: until.UTC()}); err != nil {
		return err
	}
	run.Sleep(ctx, t, until, message)
	return nil
}
