// Package coder answers who does a task's work: an agent, a team of agents, or a person.
package coder

import (
	"context"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
)

// Coder does the work of one attempt. Every coder passes the suite in contract_test.go.
type Coder interface {
	// Code works until the task is finished, and leaves the state of the tree in the attempt's Result.
	// followUp is "" at first, and after that says what to fix. It also gives the agent the task's unsent messages.
	// If the work stops short, the error is an [attempt.End].
	Code(ctx context.Context, followUp string) error
}

// Kind is the coder that a run has chosen. The zero value is one agent.
type Kind struct {
	// Team has an architect and a reviewer work before and after the coder.
	Team bool
	// Session, if set, is a person's interactive command.
	Session work.Session
}

// Gate takes the pushes that a coder's turns have left waiting.
type Gate interface {
	TakePushes(ctx context.Context, held []gate.HeldPush) error
}

// Agent is the agent that an attempt at t goes on record with.
func (k Kind) Agent(t *record.Task, settings *config.Config) agent.Config {
	if k.Session != nil {
		return agent.Config{Provider: agent.Command, Command: t.Session()}
	}
	return settings.Coder()
}

// Fixes reports whether work can be sent back to the coder. A session is over once its command exits.
func (k Kind) Fixes() bool { return k.Session == nil }

// New writes the attempt's brief, and returns its coder. The attempt must have its baseline, its rules and its provenance.
func (k Kind) New(ctx context.Context, a *attempt.Attempt, on executor.Executor, g Gate) (Coder, error) {
	brief, err := writeBrief(ctx, a)
	if err != nil {
		return nil, err
	}
	last, err := store.Read(ctx, a.Home.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(a.Task.ID) })
	if err != nil {
		return nil, err
	}
	if last != nil && last.Reason == task.NeedsInput {
		brief.Asking = task.WithoutSignal(a.Task.Result)
	}
	brief.Handover = takeUp(a, last)
	// A remote agent gets a message when its turn has ended.
	t := &turns{a: a, gate: g, brief: brief, run: on.Work, interrupts: !backends.IsRemote(a.Place.Executor)}
	switch {
	case k.Session != nil:
		a.Helped(record.Person)
		t.run = func(ctx context.Context, spec work.Spec, observer work.Observer) (result work.Result, err error) {
			a.Fenced(ctx, fence.Use{Agent: a.Row.Agent.Provider, Pushes: a.PushesFreely()}, func(ctx context.Context) {
				result, err = work.Attend(ctx, spec, observer, k.Session)
			})
			return result, err
		}
		return person{t}, nil
	case k.Team:
		a.Helped(record.TeamReviewer)
		t.brief.Role = task.Coder
		return team{t}, nil
	}
	return solo{t}, nil
}

// solo is one agent.
type solo struct{ *turns }

func (s solo) Code(ctx context.Context, followUp string) error {
	return s.take(ctx, task.Coder, s.brief, followUp)
}

// person is an interactive session. It leaves no result in the provenance, since nothing could reproduce it.
type person struct{ *turns }

func (p person) Code(ctx context.Context, _ string) error {
	if err := p.work(ctx, p.brief, "", newObserver(ctx, p.a, task.Coder)); err != nil {
		return err
	}
	return p.conclude(ctx)
}
