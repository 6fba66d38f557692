package coder

import (
	"context"
	"errors"
	"time"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
)

// converse has one role work until its turn ends by itself. A message interrupts the turn, and the next one begins with it.
func (t *turns) converse(ctx context.Context, role task.Role, brief work.Brief, asked string) error {
	a, told := t.a, work.Messages{Asked: asked}
	briefed := t.briefed && role == task.Coder
	var worked time.Duration
	for {
		if _, err := a.ReadMessages(ctx); err != nil {
			return err
		}
		unsent := a.Task.Messages.Unsent()
		// An agent that was interrupted may not have kept its last prompt, so the next one repeats that.
		if role != task.Coder {
			told.Texts = nil
		}
		told.Texts = append(told.Texts, unsent...)
		// Without a follow-up the prompt is the brief, which has the messages too.
		followUp := asked
		if (briefed || asked != "") && len(told.Texts) > 0 {
			var err error
			if followUp, err = told.Prompt(); err != nil {
				return err
			}
		}
		watching := newObserver(ctx, a, role)
		watching.told = record.Told{Attempt: a.Row.Number, Texts: unsent, After: worked}
		interrupted, err := t.workUntilTold(ctx, brief, followUp, watching)
		briefed = briefed || !interrupted || watching.active.Load()
		t.briefed = t.briefed || briefed && role == task.Coder
		if !interrupted || err != nil {
			return err
		}
		told.Interrupted, worked = true, watching.worked()
	}
}

// workUntilTold is [turns.work], and reports whether a message has interrupted that.
func (t *turns) workUntilTold(ctx context.Context, brief work.Brief, followUp string, watching *observer) (interrupted bool, err error) {
	if !t.interrupts {
		return false, t.work(ctx, brief, followUp, watching)
	}
	a := t.a
	listening, release := a.UntilTold(ctx)
	defer release()
	err = t.work(listening, brief, followUp, watching)
	cutShort := errors.Is(err, attempt.ErrTold) || err == nil && a.Result.Reason == task.Interrupted
	if !cutShort || ctx.Err() != nil || !errors.Is(context.Cause(listening), attempt.ErrTold) {
		return false, err
	} else if err != nil {
		return true, nil
	}
	return true, t.gate.TakePushes(ctx, a.Result.Held)
}
