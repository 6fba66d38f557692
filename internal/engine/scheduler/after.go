package scheduler

import (
	"context"
	"fmt"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/engine/pipeline"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

// after carries out what [task.Retry] decides.
func (s *Scheduler) after(ctx, waits context.Context, j *job, result *pipeline.Result) error {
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
	streak, next, wait := task.Retry(j.streak, result.Ending, s.Policy)
	j.streak = streak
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
	return s.wait(waits, result, wait)
}

// pause says why the run stops for a task, and what a person can do.
func (s *Scheduler) pause(ctx context.Context, j *job, result *pipeline.Result) error {
	t, reason := result.Task, task.LeftUncommitted
	switch t.Reason {
	case task.CostLimit:
		return OverBudget(s.Pipeline.Run)
	case task.ProviderUnavailable:
		return providerPause(j.Settings.Provider, t, result.Failure.Kind)
	case task.UnfinishedTurn:
		reason = task.LeftUnfinished
	}
	pause := reason.Pausef(t.ID, "task %d: %s", t.ID, t.Diagnosis).Offer(result.Unpushed...)
	return s.Checkout.WithRemedies(ctx, pause, t, task.ShowLog.For(t.ID).To("see why"), task.Run.With().To("try again"))
}

// OverBudget is the pause of a run that has reached its cost limit.
func OverBudget(run *attempt.Run) *task.Pause {
	return task.OverBudget.Pausef(0, "the run has spent $%.4g of its $%g", agent.Usage{USD: run.USD()}.Dollars(), run.CostLimit).
		Offer(task.ShowCost.With().To("see where"), task.RunWithBudget.With().To("go on"))
}

func providerPause(provider agent.Provider, t *record.Task, failure agent.FailureKind) error {
	pause := task.ProviderDown.Pausef(t.ID, "%s: %s", provider, text.Line(t.Diagnosis, 500))
	switch failure {
	case agent.BadLogin:
		kind, err := providers.Find(provider)
		if err != nil {
			return err
		}
		pause.Reason = task.BadLogin
		pause = pause.Offer(task.OtherProgram.With(kind.Login).To("correct the key, or log in"))
	case agent.BadSetup:
		pause.Reason = task.BadModel
		pause = pause.Offer(task.ShowSettings.With().To("check the model"))
	}
	return pause.ThenRun()
}

// wait goes by the wall clock, which keeps running while a laptop sleeps.
func (s *Scheduler) wait(ctx context.Context, result *pipeline.Result, wait time.Duration) error {
	if wait <= 0 {
		return nil
	}
	run, t := s.Pipeline.Run, result.Task
	what, until := "retrying", time.Now().Add(wait).Round(0)
	if result.Ending.ResetIn > 0 {
		what, until = "the usage limit resets", result.Failure.ResetAt.Round(0)
	} else if t.Reason == task.ProviderUnavailable {
		what = "trying the provider again"
	}
	message := fmt.Sprintf("%s in %s, at %s", what, time.Until(until).Round(time.Second), until.Format("Mon 15:04:05"))
	detail := journal.Detail{Message: message, Run: run.ID}
	if result.Failure != nil && result.Failure.Kind == agent.UsageLimit {
		detail.Reason = task.ProviderUnavailable
	}
	if err := run.Home.Record(ctx, journal.SessionWaiting, t.ID, detail); err != nil {
		return err
	}
	run.Show(attempt.Progress{TaskID: t.ID, Title: t.Title, Phase: task.Delayed, Since: time.Now(), Action: message})
	for ctx.Err() == nil && until.After(time.Now()) {
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(until), time.Minute)):
		}
	}
	return nil
}
