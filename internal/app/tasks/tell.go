package tasks

import (
	"context"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Delivery says how a message gets to its agent.
type Delivery string

// The ways of delivery.
const (
	// InPrompt is for a pending task, and AtOnce for a running one.
	InPrompt Delivery = "prompt"
	AtOnce   Delivery = "running"
	// AsAnswer is for a waiting task, and AsFollowUp for any other.
	AsAnswer   Delivery = "answer"
	AsFollowUp Delivery = "follow_up"
)

// Receipt is a task that has been sent a message.
type Receipt struct {
	*record.Task
	Delivery Delivery `json:"delivery"`
	// Running says that a run is going.
	Running bool `json:"running"`
}

// Tell stores a message for a task's agent, with belay's own keys masked, and queues the task unless it is running.
func (h Handler) Tell(ctx context.Context, id task.ID, message string) (told Receipt, err error) {
	settings, err := h.BeginChange(ctx)
	if err != nil {
		return told, err
	}
	message = settings.Masker().Mask(message)
	if _, told.Running, err = h.Home.Dir.Runner(); err != nil {
		return told, err
	}
	key := h.requestKey("tell", id, message)
	err = h.Home.Update(ctx, func(tx *store.Tx) error {
		t, err := tx.Task(id)
		if err != nil {
			return err
		}
		if again, err := tx.Requested(key); again != 0 || err != nil {
			told.Task, told.Delivery = t, deliveryTo(t.Status)
			return err
		}
		if err := t.StillAt(h.Seen); err != nil {
			return err
		} else if t.Wraps != nil {
			return t.Again().To("go on with it yourself").Mends(fault.Refused.Errorf("task %d is an interactive session, and has no agent to tell", id))
		}
		if err := t.AddMessage(message, h.Actor); err != nil {
			return err
		}
		told.Delivery = deliveryTo(t.Status)
		if t.Status == task.Done && t.Proposed != nil {
			// A merge that an earlier follow-up was asked for is no part of this one.
			if err := tx.ChangeProposed(t.ProposedOn, func(p *record.Proposed) { p.MergeWith = record.Side{} }); err != nil {
				return err
			}
		}
		if told.Task, err = tx.ChangeTask(id, func(stored *record.Task) { stored.Messages = t.Messages }, task.Tell{}); err != nil {
			return err
		}
		if err := tx.AddRequest(key, id); err != nil {
			return err
		}
		if err := tx.EndPause(id); err != nil {
			return err
		}
		return tx.Record(journal.TaskTold, id, journal.Detail{Message: "told: " + text.Line(message, 500)})
	})
	crash.At(crash.MessageStored)
	return told, err
}

func deliveryTo(status task.Status) Delivery {
	switch status {
	case task.Pending:
		return InPrompt
	case task.InProgress:
		return AtOnce
	case task.Waiting:
		return AsAnswer
	default:
		return AsFollowUp
	}
}

// Stop ends a task's attempt with its work saved, and waits for that. The run that is going goes on without the task.
func (h Handler) Stop(ctx context.Context, id task.ID) (*record.Task, error) {
	if _, err := h.BeginChange(ctx); err != nil {
		return nil, err
	}
	run, err := h.LiveRun(ctx)
	if err != nil {
		return nil, err
	}
	err = h.Home.Update(ctx, func(tx *store.Tx) error {
		t, err := tx.Task(id)
		if err == nil {
			err = t.StillAt(h.Seen)
		}
		switch {
		case err != nil:
			return err
		case t.Status == task.Pending && run.ID == 0:
			return task.SkipTask.For(id).To("to give it up").Mends(fault.Refused.Errorf("task %d is not running, since no run is going", id))
		case t.Status != task.InProgress && t.Status != task.Pending:
			return fault.Refused.Errorf("task %d is not running: it is %s", id, t.Outcome())
		case t.Wraps != nil:
			return fault.Refused.Errorf("task %d is an interactive session; end it in its own terminal", id)
		}
		if _, err := tx.Apply(id, task.AskStop{Run: run.ID}); err != nil {
			return err
		}
		return tx.Record(journal.StopAsked, id, journal.Detail{Message: "is to stop", Run: run.ID})
	})
	if err != nil {
		return nil, err
	}
	return h.awaitEnd(ctx, id)
}

func (h Handler) awaitEnd(ctx context.Context, id task.ID) (*record.Task, error) {
	for {
		t, err := h.Home.Task(ctx, id)
		if err != nil || t.Status != task.InProgress {
			return t, err
		}
		if !app.Tick(ctx) {
			return nil, context.Cause(ctx)
		}
		// The run may be killed meanwhile.
		if _, err := h.BeginChange(ctx); err != nil {
			return nil, err
		}
	}
}
