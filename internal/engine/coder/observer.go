package coder

import (
	"cmp"
	"context"
	"io"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

// observer writes down what WORK reports while it runs.
type observer struct {
	io.Writer
	a    *attempt.Attempt
	role task.Role
	ctx  context.Context
}

func (o observer) Activity(line string) { o.a.Show(line) }

func (o observer) Prompting(turn int, prompt string) error {
	a := o.a
	a.Run.Show(attempt.Progress{TaskID: a.Task.ID, Title: a.Task.Title, Phase: a.ShownPhase(), Since: a.Row.Started, Prompted: true})
	a.Log.Prompt(transcript.Turn, turn, prompt, string(a.Row.Agent.Provider))
	return a.Home.Update(o.ctx, func(tx *store.Tx) error {
		return tx.AddPrompt(a.Task.ID, record.Prompt{Attempt: a.Row.Number, Turn: turn, Role: o.role, Text: prompt})
	})
}

// Saved has nothing to do, since the snapshots are on their refs.
func (observer) Saved([]salvage.Snapshot) error { return nil }

func (o observer) Began(id string) error {
	if o.role != task.Coder || o.a.Row.Conversation.ID == id {
		return nil
	}
	o.a.Row.Conversation = agent.Conversation{ID: id}
	return o.a.Home.Update(o.ctx, o.a.WriteRow)
}

func (o observer) TurnEnded(reply agent.Reply) error {
	a := o.a
	role := o.role
	if role == task.Coder {
		if a.Settings.OnFallback() {
			role = task.StandIn
		}
		a.Row.Conversation = reply.Conversation
		if a.Origin.Attempt == a.Row.Number {
			a.Origin.Model = cmp.Or(reply.Model, a.Origin.Model)
		}
	}
	return a.Home.Update(o.ctx, a.WriteRow, a.Bill(role, a.Row.Agent, reply))
}

func (o observer) HandingBack(reason task.Reason, why string, soFar work.Result) error {
	a := o.a
	a.HandedBack = append(a.HandedBack, soFar)
	detail := a.Outstanding("handed back: "+text.Line(why, 500), reason, soFar.Report)
	return a.Home.Update(o.ctx, a.Event(journal.TaskHandedBack, detail))
}
