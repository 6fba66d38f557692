package coder

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// maxHandOver is how much of one role's message the next is given.
const maxHandOver = 32 << 10

// team has an architect, a coder and a reviewer work on the task in turn. Any fix round or later message is the coder's alone.
type team struct{ *turns }

func (t team) Code(ctx context.Context, followUp string) error {
	a := t.a
	if t.briefed || followUp != "" {
		return t.take(ctx, task.Coder, t.brief, followUp)
	}
	// A coder who was cut off has the plan in the conversation already.
	if a.Row.Conversation.ID == "" {
		if err := t.play(ctx, task.Architect, t.brief, work.Rules{}); err != nil {
			return err
		}
		t.brief.Plan = text.Tail(a.Result.Message, maxHandOver)
	}
	if err := t.take(ctx, task.Coder, t.brief, ""); err != nil {
		return err
	}
	message, brief := a.Result.Message, t.brief
	brief.Report = text.Tail(message, maxHandOver)
	if err := t.play(ctx, task.Reviewer, brief, brief.Rules); err != nil {
		return err
	}
	a.Row.Role = task.Coder
	a.Result.Message = message + "\n\nThe team's reviewer added:\n" + a.Result.Message
	return nil
}

// play gives a role other than the coder's its turn, in a conversation and with hand-backs of its own.
func (t team) play(ctx context.Context, role task.Role, brief work.Brief, rules work.Rules) error {
	a, coders := t.a, t.a.Result.So
	brief.Role, brief.Rules = role, rules
	a.Result.So = work.Progress{Turns: coders.Turns}
	err := t.take(ctx, role, brief, "")
	coders.Turns = a.Result.So.Turns
	a.Result.So = coders
	if end, ok := errors.AsType[attempt.End](err); ok && end.Reason != "" {
		end.Why = fmt.Sprintf("the %s: %s", role, end.Why)
		return end
	}
	return err
}
