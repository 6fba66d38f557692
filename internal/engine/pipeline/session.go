package pipeline

import (
	"context"
	"errors"
	"os"

	"github.com/belay-run/belay/internal/deliver"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/keeper"
	"github.com/belay-run/belay/internal/mailbox"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/work"
)

// reviewingPushes returns session, with each of its pushes guarded, reviewed and sent as it is made.
// The attempt's own goroutine only waits for the session, so the one that answers has the attempt to itself.
func (t *try) reviewingPushes(session work.Session) work.Session {
	live, gated := t.gate.(keeper.Live)
	if session == nil || !gated {
		return session
	}
	t.a.Hold.Server = os.Getpid()
	return func(ctx context.Context, env proc.Env) (int, error) {
		stop := mailbox.Serve(ctx, t.a.Hold.Requests, func(ctx context.Context, _ struct{}) (map[string]string, error) { return t.sendNow(ctx, live) })
		code, err := session(ctx, env)
		return code, errors.Join(err, stop())
	}
}

// sendNow returns the reason for each push that still waits, by its target.
func (t *try) sendNow(ctx context.Context, live keeper.Live) (map[string]string, error) {
	a, unsent := t.a, map[string]string{}
	if err := live.RereadPushes(ctx); err != nil {
		return nil, err
	}
	why, err := t.guards.Objection(ctx)
	if err != nil {
		return nil, err
	}
	if why == "" {
		if approved, err := live.ReviewPushes(ctx); err != nil {
			return nil, err
		} else if !approved {
			why = "refused by belay's review gate: " + a.Review.Label() + "\n" + a.Review.Grounds()
		}
	}
	if why != "" {
		for _, push := range a.Gate.Held {
			unsent[push.Target()] = why
		}
		return unsent, nil
	}
	if err := deliver.Pushes(context.WithoutCancel(ctx), a, t.ws); err != nil {
		return nil, err
	}
	for _, d := range a.Gate.Plan {
		if d.Status != gate.Delivered {
			unsent[d.Target()] = d.Why
		}
	}
	return unsent, live.Sent(context.WithoutCancel(ctx))
}
