package run

import (
	"context"

	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// maxHandOver is how much of one role's message the next is given.
const maxHandOver = 32 << 10

// team has the architect, the coder and the reviewer work on the task in turn.
// Afterwards the attempt is the coder's, who takes any fix round.
func (a *attempt) team(ctx context.Context) (err error) {
	// A coder who was cut off has the plan in the conversation already.
	if a.row.Conversation.ID == "" {
		if err := a.play(ctx, task.Architect, work.Rules{}); err != nil || a.stopped() {
			return err
		}
		a.brief.Plan = text.Tail(a.result.Message, maxHandOver)
		if a.spec.Brief, err = a.brief.Prompt(); err != nil {
			return err
		}
	}
	if err := a.work(ctx, a.spec); err != nil || a.stopped() {
		return err
	}
	message := a.result.Message
	a.brief.Report = text.Tail(message, maxHandOver)
	if err := a.play(ctx, task.Reviewer, a.spec.Rules); err != nil || a.result.Reason != "" {
		return err
	}
	a.row.Role, a.result.Message = task.Coder, message+"\n\nThe team's reviewer added:\n"+a.result.Message
	return nil
}

// play gives a role other than the coder's its turn, in a conversation and with hand-backs of its own.
func (a *attempt) play(ctx context.Context, role task.Role, rules work.Rules) error {
	brief, spec, coder := a.brief, a.spec, a.result.So
	brief.Role, brief.Rules = role, rules
	prompt, err := brief.Prompt()
	if err != nil {
		return err
	}
	spec.Role, spec.Rules, spec.Brief = role, rules, prompt
	a.result.So = work.Progress{Turns: coder.Turns}
	err = a.work(ctx, spec)
	coder.Turns = a.result.So.Turns
	a.result.So = coder
	if a.result.Reason != "" {
		a.result.Why = "the " + string(role) + ": " + a.result.Why
	}
	return err
}
