package scheduler

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/engine/pipeline"
	"github.com/belay-run/belay/internal/outage"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// chooseCoder gives j the settings of the first agent that is available. If none is, it returns the outage that ends soonest.
func (s *Scheduler) chooseCoder(j *job) (_ record.Outage, available bool) {
	if s.Pipeline.Run.Outages == nil {
		return record.Outage{}, true
	}
	outages, now := s.outages(j), time.Now()
	var times []task.Outage
	for _, o := range outages {
		times = append(times, o.Outage)
	}
	chosen := task.FirstAvailable(now, times, j.failed)
	j.Settings, j.StandsInFor = j.coders[chosen], outages[0]
	return outages[chosen], !outages[chosen].Until.After(now)
}

// keepCoder gives j the settings of the agent that has made the task's last attempt.
func (s *Scheduler) keepCoder(ctx context.Context, j *job) error {
	last, err := store.Read(ctx, s.Pipeline.Run.Home.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(j.Task) })
	for _, settings := range j.coders {
		if last != nil && last.Agent == settings.Coder().Portable() {
			j.Settings = settings
		}
	}
	return err
}

func (s *Scheduler) outages(j *job) (outages []record.Outage) {
	for _, settings := range j.coders {
		outages = append(outages, s.Pipeline.Run.Outages.Of(outage.Agent(settings.Coder())))
	}
	return outages
}

// noteAvailability tells the board whether the agent has served since began, and result whether the task now needs a person.
func (s *Scheduler) noteAvailability(ctx context.Context, j *job, result *pipeline.Result, began time.Time) error {
	board, coder := s.Pipeline.Run.Outages, outage.Agent(j.Settings.Coder())
	j.failed = -1
	switch {
	case board == nil || result.Task.Reason == task.Interrupted:
		return nil
	case result.Task.Reason != task.ProviderUnavailable:
		board.Served(coder, began)
		return nil
	}
	j.failed = slices.Index(j.coders, j.Settings)
	if err := board.Failed(ctx, coder, result.Failure); err != nil {
		return err
	}
	// A wrong login or model is for the user to mend, and the fallback must not hide it.
	misconfigured := !j.Settings.OnFallback() && (result.Failure.Kind == agent.BadLogin || result.Failure.Kind == agent.BadSetup)
	result.Ending.NeedsPerson = misconfigured || !slices.ContainsFunc(s.outages(j), func(o record.Outage) bool { return !o.GivenUp })
	return nil
}

func (s *Scheduler) providerPause(j *job, t *record.Task, failure agent.FailureKind) error {
	provider := j.Settings.Coder().Provider
	pause := task.ProviderDown.Pausef(t.ID, "%s: %s", provider, text.Line(t.Diagnosis, 500))
	for i, o := range s.outages(j) {
		if i == j.failed && o.Tries > 1 {
			pause.Detail += fmt.Sprintf(" (%d tries)", o.Tries)
		} else if i != j.failed && o.GivenUp {
			pause.Detail += fmt.Sprintf("; and %s: %s", o.What(), o.Message)
		}
	}
	switch failure {
	case agent.BadLogin:
		kind, err := providers.Find(provider)
		if err != nil {
			return err
		}
		pause.Reason = task.BadLogin
		pause = pause.Offer(task.OtherProgram.With(kind.Login).To("correct the key, or log in"))
	case agent.NoCredit:
		pause.Reason = task.NoCredit
		pause = pause.Offer(task.ChangeSetting.With("fallback.provider", "NAME").To("add credit or raise the limit, or have another agent take over"))
	case agent.BadSetup:
		pause.Reason = task.BadModel
		pause = pause.Offer(task.ShowSettings.With().To("check the model"))
	}
	return pause.ThenRun()
}
