package run

import (
	"context"
	"fmt"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// A provider that names no reset time is tried outageTimeout times
// --max-failures times, with waits that double maxDoublings times.
const (
	outageTimeout = 4
	maxDoublings  = 6
)

// after decides what follows an attempt: the next task, a wait, or a pause.
func (r *runner) after(ctx, waits context.Context, a *attempt) (*task.Pause, error) {
	reason := a.result.Reason
	if r.Session != nil {
		a.streak.passed = true
		return nil, nil
	}
	if a.pause != nil {
		// The pause is for the sake of later tasks.
		if next, err := r.next(ctx, []task.ID{a.task.ID}); next != nil || err != nil {
			return a.pause, err
		}
	}
	if a.unserved {
		return &task.Pause{Reason: fleetReason, TaskID: a.task.ID, Detail: fmt.Sprintf("task %d: %s", a.task.ID, a.task.Diagnosis), Ways: []task.Way{checkFleet, runAgain}}, nil
	}
	if reason != task.ProviderUnavailable {
		a.streak.outages = 0
	}
	switch reason {
	case task.Interrupted:
		return nil, nil
	case task.CostLimit:
		return r.costPause(), nil
	case task.ProviderUnavailable:
		return r.awaitProvider(waits, a)
	case task.UncommittedWork, task.UnfinishedTurn:
		if a.lastStraw() {
			a.streak.aborts = 0
			return r.giveUpOn(ctx, a)
		}
		a.streak.aborts++
		return nil, r.wait(waits, a, time.Now().Add(r.RetryWait), "retrying")
	}
	a.streak.aborts = 0
	return nil, r.recoverUnattended(ctx, waits, a)
}

// lastStraw reports an abort that the run will not retry.
func (a *attempt) lastStraw() bool {
	aborted := a.result.Reason == task.UncommittedWork || a.result.Reason == task.UnfinishedTurn
	return aborted && a.Session == nil && (a.result.Obstacle || a.streak.aborts+1 >= a.MaxFailures || a.onlyUnsureLeft())
}

// onlyUnsureLeft reports that the agent has seen, and left, just the changes that may be the user's.
func (a *attempt) onlyUnsureLeft() bool {
	carry := a.result.Carry
	return a.result.Reason == task.UncommittedWork && a.place.Isolation != task.OwnWorktree &&
		carry != nil && len(carry.Paths) > 0 && len(a.stillUnsure()) == len(carry.Paths)
}

func (r *runner) giveUpOn(ctx context.Context, a *attempt) (*task.Pause, error) {
	pause := &task.Pause{Reason: "work left uncommitted", TaskID: a.task.ID, Detail: fmt.Sprintf("task %d: %s", a.task.ID, a.task.Diagnosis)}
	if a.result.Reason == task.UnfinishedTurn {
		pause.Reason = "turns left unfinished"
	}
	if r.KeepGoing && !a.result.Obstacle {
		a.streak.passed = true
		return nil, nil
	}
	pause.Ways = a.remedies()
	return r.withWays(ctx, pause, a.task, task.Way{To: "see why", Command: "belay task log " + a.task.ID.String()}, task.Way{To: "try again", Command: "belay run"})
}

func (r *runner) awaitProvider(ctx context.Context, a *attempt) (*task.Pause, error) {
	failure := a.result.Failure
	pause := &task.Pause{TaskID: a.task.ID, Detail: fmt.Sprintf("%s: %s", a.settings.Provider, text.Line(a.task.Diagnosis, 500)), Ways: []task.Way{runAgain}}
	switch {
	case failure.Kind == agent.BadLogin:
		kind, err := providers.Find(a.settings.Provider)
		pause.Reason, pause.Ways = "bad login", []task.Way{{To: "correct the key, or log in", Command: kind.Login}, runAgain}
		return pause, err
	case failure.Kind == agent.BadSetup:
		pause.Reason, pause.Ways = "the provider refuses the model or the account", []task.Way{{To: "check the model", Command: "belay config show"}, runAgain}
		return pause, nil
	case failure.ResetAt.After(time.Now()):
		return nil, r.wait(ctx, a, failure.ResetAt, "the usage limit resets")
	}
	if a.streak.outages++; a.streak.outages >= outageTimeout*r.MaxFailures {
		pause.Reason = "provider unavailable"
		return pause, nil
	}
	return nil, r.wait(ctx, a, time.Now().Add(r.RetryWait<<min(a.streak.outages-1, maxDoublings)), "trying the provider again")
}

// wait goes by the wall clock, which keeps running while a laptop sleeps.
func (r *runner) wait(ctx context.Context, a *attempt, until time.Time, what string) error {
	until = until.Round(0)
	if !until.After(time.Now()) {
		return nil
	}
	message := fmt.Sprintf("%s in %s, at %s", what, time.Until(until).Round(time.Second), until.Format("Mon 15:04:05"))
	detail := journal.Detail{Message: message, Run: r.outcome.ID}
	if failure := a.result.Failure; failure != nil && failure.Kind == agent.UsageLimit {
		detail.Reason = task.ProviderUnavailable
	}
	if err := r.Record(ctx, journal.SessionWaiting, a.task.ID, detail); err != nil {
		return err
	}
	r.observer.Progress(Progress{a.task.ID, a.task.Title, task.Waiting, time.Now(), message, r.spending()})
	for ctx.Err() == nil && until.After(time.Now()) {
		select {
		case <-ctx.Done():
		case <-time.After(min(time.Until(until), time.Minute)):
		}
	}
	return nil
}

// recoverUnattended answers for the user where salvage.on_exit says to.
func (r *runner) recoverUnattended(ctx, waits context.Context, a *attempt) error {
	if a.leftWork == nil || a.settings.Salvage.OnExit != config.Recover {
		return nil
	}
	if a.streak.recovered++; a.streak.recovered >= r.MaxFailures {
		return nil
	}
	_, err := decision.Desk{Home: r.Home, Settings: a.settings}.Resolve(ctx, a.leftWork.ID, task.Recover)
	if fault.KindOf(err) == fault.Refused {
		return nil // A person was quicker.
	}
	if err != nil {
		return err
	}
	return r.wait(waits, a, time.Now().Add(r.RetryWait), "retrying")
}
