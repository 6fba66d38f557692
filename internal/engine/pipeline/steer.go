package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// takeStep takes the attempt's present step. A person's message sends the work back to the agent instead.
func (t *try) takeStep(ctx context.Context, prompt string) (attempt.Outcome, error) {
	a, step := t.a, t.a.State().Progress.Step
	// The coder listens for messages itself, and a reopened attempt has no agent to give them to.
	if step == task.Work || a.Row.Reopened() {
		return t.steps[step].Run(ctx, prompt)
	}
	if unsent, err := a.ReadMessages(ctx); err != nil {
		return attempt.Outcome{}, err
	} else if unsent {
		return t.steer(ctx)
	}
	listening, release := a.UntilTold(ctx)
	defer release()
	var outcome attempt.Outcome
	var err error
	if step != task.Deliver {
		outcome, err = t.steps[step].Run(listening, prompt)
	} else if err = t.awaitDelivery(listening); err == nil {
		// A delivery that has begun is not held up. A message that comes meanwhile becomes a follow-up.
		return t.steps[step].Run(ctx, prompt)
	}
	_, ended := errors.AsType[attempt.End](err)
	if err != nil && !ended && ctx.Err() == nil && listening.Err() != nil {
		if !errors.Is(err, attempt.ErrTold) && !errors.Is(err, context.Canceled) {
			a.Notef("a message cut the step %s short: %v", step, err)
		}
		return t.steer(ctx)
	}
	return outcome, err
}

func (t *try) awaitDelivery(ctx context.Context) error {
	if t.await == nil {
		return nil
	}
	return t.await(ctx, t.a)
}

func (t *try) steer(ctx context.Context) (attempt.Outcome, error) {
	if t.a.State().Approved() {
		return attempt.Outcome{Event: task.Steer{}}, t.gate.Rearm(ctx)
	}
	return attempt.Outcome{Event: task.Steer{}}, t.gate.RereadPushes(ctx)
}

// requeueIfTold returns the write that queues the task again, if a message came too late for this attempt.
func requeueIfTold(a *attempt.Attempt) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		if !slices.ContainsFunc(a.Task.Messages, func(m record.Message) bool { return m.Unsent() && m.During == a.Row.Number }) {
			return nil
		}
		if _, err := tx.Apply(a.Task.ID, task.Tell{Late: true}); err != nil {
			return err
		}
		return a.Event(journal.TaskReset, a.Detail("is pending, for a message that its agent has not had yet"))(tx)
	}
}
