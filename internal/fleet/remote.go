package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/worktree"
)

// Open implements [sandbox.Backend].
func (c *Client) Open(ctx context.Context, s *sandbox.Sandbox) error { return s.OpenRemote(ctx) }

// Probe implements [sandbox.Backend]. Each worker probes its own sandbox, and a task waits for a
// Temporal that is away. A reproduction has a person waiting for it, so it does not.
func (c *Client) Probe(ctx context.Context, s *sandbox.Sandbox) error {
	if !s.Caller.Reproduces {
		return nil
	}
	_, err := c.Workers(ctx)
	return err
}

// Remote implements [sandbox.Backend].
func (c *Client) Remote() bool { return true }

// Working implements [sandbox.Backend].
func (c *Client) Working(clone *sandbox.Clone) bool { return Working(clone.Box.Dir) }

// Run implements [sandbox.Backend]. If a killed run has left WORK out there in the same role, that stands for op.
func (c *Client) Run(ctx context.Context, clone *sandbox.Clone, op box.Op, limit time.Duration) (box.Outcome, error) {
	desk, err := c.load(ctx, clone, &op)
	if err != nil {
		return box.Outcome{}, err
	}
	role, pending := desk.Pending()
	if !pending {
		if ctx.Err() != nil {
			return box.Outcome{}, context.Cause(ctx)
		}
		if err := desk.Send(ctx, clone.Recipe(), op); err != nil {
			return box.Outcome{}, cmp.Or(context.Cause(ctx), err)
		}
	}
	outcome, err := followFor(ctx, clone, desk, op)
	switch {
	case err != nil:
	case pending && ctx.Err() == nil && (outcome.Cancelled || op.Request.Work == nil || op.Request.Work.Role != role):
		return c.Run(ctx, clone, op, limit)
	case outcome.Cancelled && (ctx.Err() == nil || !outcome.Began):
		err = cmp.Or(context.Cause(ctx), error(sandbox.Unavailable{Cause: errors.New("its workflow was cancelled by somebody else")}))
	}
	return outcome.Outcome, err
}

// Collect implements [sandbox.Backend]. It stops the job that is out, if there is one.
func (c *Client) Collect(ctx context.Context, clone *sandbox.Clone) error {
	op := clone.EmptyOp()
	op.Precious = true
	desk, err := c.load(ctx, clone, &op)
	if err != nil {
		return err
	}
	if _, pending := desk.Pending(); !pending {
		return desk.Reland(ctx, op)
	}
	stopped, stop := context.WithCancelCause(ctx)
	stop(errors.New("the task's earlier work on the fleet was stopped"))
	outcome, err := followFor(stopped, clone, desk, op)
	return cmp.Or(err, outcome.Stranded)
}

// load gives op its input, and returns the dispatcher of clone's jobs.
func (c *Client) load(ctx context.Context, clone *sandbox.Clone, op *box.Op) (*Desk, error) {
	clone.Box.Remote = true
	caller := clone.Caller
	caller.Joined = clone.Joined
	if err := clone.Box.Begin(ctx); err != nil {
		return nil, err
	}
	desk, err := c.Desk(clone.Box, caller)
	if err != nil {
		return nil, err
	}
	err = clone.Stow(ctx, op, func(load *box.Load) error {
		if last := desk.Tree(); load.Snapshot == "" {
			load.Snapshot = last.Snapshot
			if last.Detached {
				load.Branch = ""
			}
		}
		dir, err := desk.Included()
		if err != nil {
			return err
		}
		load.Exclude, err = worktree.IncludeAll(ctx, clone.Checkout, dir)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("load the sandbox: %w", err)
	}
	return desk, nil
}

// followFor follows the job that is out, and tells clone what the worker noted.
func followFor(ctx context.Context, clone *sandbox.Clone, desk *Desk, op box.Op) (Outcome, error) {
	outcome, err := desk.Follow(ctx, op)
	for _, note := range outcome.Notes {
		clone.Note(text.Line(note, 1000))
	}
	clone.Waited += outcome.Waited
	if clone.Refused = outcome.Refused; len(clone.Refused) > 0 {
		clone.Note(clone.Refusal().Error())
	}
	return outcome, err
}
