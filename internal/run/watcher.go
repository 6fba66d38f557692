package run

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

// watcher writes down what WORK reports while it runs.
type watcher struct {
	io.Writer
	a    *attempt
	role task.Role
	ctx  context.Context
}

func (w watcher) Activity(line string) { w.a.progress(line) }

func (w watcher) Prompting(turn int, prompt string) error {
	w.a.log.Prompt(transcript.Turn, turn, prompt, string(w.a.row.Agent.Provider))
	return w.a.Update(w.ctx, func(tx *store.Tx) error {
		return tx.AddPrompt(w.a.task.ID, record.Prompt{Attempt: w.a.row.Number, Turn: turn, Role: w.role, Text: prompt})
	})
}

// Saved has nothing to do: the snapshots are on their refs.
func (watcher) Saved([]salvage.Snapshot) error { return nil }

func (w watcher) Began(id string) error {
	if w.role != task.Coder || w.a.row.Conversation.ID == id {
		return nil
	}
	w.a.row.Conversation = agent.Conversation{ID: id}
	return w.a.Update(w.ctx, func(tx *store.Tx) error { return tx.SaveAttempt(w.a.row) })
}

func (w watcher) TurnEnded(reply agent.Reply) error {
	a := w.a
	if w.role == task.Coder {
		a.row.Conversation = reply.Conversation
		if a.origin.Attempt == a.row.Number {
			a.origin.Model = cmp.Or(reply.Model, a.origin.Model)
		}
	}
	return a.Update(w.ctx, func(tx *store.Tx) error {
		return errors.Join(tx.SaveAttempt(a.row), a.bill(tx, w.role, a.row.Agent, reply.Model, reply.Usage))
	})
}

func (a *attempt) bill(tx *store.Tx, role task.Role, by agent.Config, model string, usage agent.Usage) error {
	a.mu.Lock()
	a.outcome.USD = agent.Usage{USD: a.outcome.USD}.Plus(usage).USD
	a.mu.Unlock()
	return tx.Bill(a.row.Run, store.Spend{TaskID: a.task.ID, Role: role, Provider: by.Provider, Model: cmp.Or(model, by.Model), Usage: usage})
}

func (w watcher) HandingBack(reason task.Reason, why string, soFar work.Result) error {
	a := w.a
	a.handedBack = append(a.handedBack, soFar)
	return a.Record(w.ctx, journal.TaskHandedBack, a.task.ID, a.outstanding("handed back: "+text.Line(why, 500), reason, soFar.Report))
}

// outstanding is the detail of an event about unfinished work.
func (a *attempt) outstanding(message string, reason task.Reason, report *donecheck.Report) journal.Detail {
	detail := a.detail(message)
	detail.Reason = reason
	if report == nil {
		return detail
	}
	detail.Upstream = report.Upstream
	for _, change := range report.Uncommitted {
		detail.Paths = append(detail.Paths, change.Path)
	}
	for _, commit := range report.Unpushed {
		detail.Unpushed = append(detail.Unpushed, commit.SHA)
	}
	return detail
}
