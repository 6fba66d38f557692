package coder

import (
	"cmp"
	"context"
	"io"
	"sync/atomic"
	"time"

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
	// told are the messages that the first prompt brings, and prompted is when that was given.
	told     record.Told
	prompted time.Time
	// active says that the agent has done or said something.
	active atomic.Bool
}

func newObserver(ctx context.Context, a *attempt.Attempt, role task.Role) *observer {
	return &observer{Writer: a.Log, a: a, role: role, ctx: ctx}
}

// worked is how long ago the agent got its first prompt, and never zero.
func (o *observer) worked() time.Duration {
	if o.prompted.IsZero() {
		return cmp.Or(o.told.After, time.Millisecond)
	}
	return time.Since(o.prompted)
}

func (o *observer) Activity(line string) {
	o.active.Store(true)
	o.a.Show(line)
}

func (o *observer) Prompting(turn int, prompt string) error {
	a := o.a
	a.Run.Show(attempt.Progress{TaskID: a.Task.ID, Title: a.Task.Title, Phase: a.ShownPhase(), Since: a.Row.Started, Prompted: true})
	a.Log.Prompt(transcript.Turn, turn, prompt, string(a.Row.Agent.Provider))
	o.prompted = cmp.Or(o.prompted, time.Now())
	return a.Home.Update(o.ctx, o.writeTold, func(tx *store.Tx) error {
		return tx.AddPrompt(a.Task.ID, record.Prompt{Attempt: a.Row.Number, Turn: turn, Role: o.role, Text: prompt})
	})
}

// writeTold records that the coder is getting the messages. The provenance lists those that its first prompt lacks.
func (o *observer) writeTold(tx *store.Tx) error {
	a, told := o.a, o.told
	o.told.Texts = nil
	if len(told.Texts) == 0 || o.role != task.Coder {
		return nil
	}
	prompted, err := tx.Prompted(a.Task.ID, a.Origin.Attempt)
	if err != nil {
		return err
	}
	if prompted {
		a.Origin.Told = append(a.Origin.Told, told)
	} else {
		a.Origin.Wording = a.Wording(a.Task.Guidance)
	}
	if prompted && told.After > 0 {
		a.Helped(record.Steered)
	}
	return store.Steps(a.WriteSent, a.WriteOrigin)(tx)
}

// Saved has nothing to do, since the snapshots are on their refs.
func (*observer) Saved([]salvage.Snapshot) error { return nil }

func (o *observer) Began(id string) error {
	if o.role != task.Coder || o.a.Row.Conversation.ID == id {
		return nil
	}
	o.a.Row.Conversation = agent.Conversation{ID: id, Tree: treeOf(o.a)}
	return o.a.Home.Update(o.ctx, o.a.WriteRow)
}

func (o *observer) TurnEnded(reply agent.Reply) error {
	a := o.a
	role := o.role
	if role == task.Coder {
		if a.Settings.OnFallback() {
			role = task.StandIn
		}
		a.Row.Conversation = reply.Conversation
		a.Row.Conversation.Tree = treeOf(a)
		if a.Origin.Attempt == a.Row.Number {
			a.Origin.Model = cmp.Or(reply.Model, a.Origin.Model)
		}
	}
	return a.Home.Update(o.ctx, a.WriteRow, a.Bill(role, a.Row.Agent, reply))
}

func (o *observer) HandingBack(reason task.Reason, why string, soFar work.Result) error {
	a := o.a
	a.HandedBack = append(a.HandedBack, soFar)
	detail := a.Outstanding("handed back: "+text.Line(why, 500), reason, soFar.Report)
	return a.Home.Update(o.ctx, a.Event(journal.TaskHandedBack, detail))
}
