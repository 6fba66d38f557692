package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/worktree"
)

// Open implements [sandbox.Backend].
func (c *Client) Open(ctx context.Context, s *sandbox.Sandbox) error { return s.OpenRemote(ctx) }

// Probe implements [sandbox.Backend]. Each worker probes its own sandbox, and a task waits while Temporal is down.
// Only a reproduction fails at once, since a person is waiting for it.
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

// Run implements [sandbox.Backend]. If a killed run has left WORK running in the same role, Run attaches to it instead of starting op.
func (c *Client) Run(ctx context.Context, clone *sandbox.Clone, op box.Op, limit time.Duration) (box.Outcome, error) {
	dispatcher, err := c.load(ctx, clone, &op)
	if err != nil {
		return box.Outcome{}, err
	}
	pending := dispatcher.Current
	if pending == nil {
		if ctx.Err() != nil {
			return box.Outcome{}, context.Cause(ctx)
		}
		if err := dispatcher.Send(ctx, clone.Recipe(), op); err != nil {
			return box.Outcome{}, cmp.Or(context.Cause(ctx), err)
		}
	}
	outcome, err := followFor(ctx, clone, dispatcher, op)
	switch {
	case err != nil:
	case pending != nil && ctx.Err() == nil && (outcome.Cancelled || op.Request.Work == nil || op.Request.Work.Role != pending.Role):
		return c.Run(ctx, clone, op, limit)
	case outcome.Cancelled && (ctx.Err() == nil || !outcome.Began):
		err = cmp.Or(context.Cause(ctx), error(sandbox.Unavailable{Cause: errors.New("its workflow was cancelled by somebody else")}))
	}
	return outcome.Outcome, err
}

// Collect implements [sandbox.Backend]. It stops the running job, if there is one.
func (c *Client) Collect(ctx context.Context, clone *sandbox.Clone) error {
	op := clone.EmptyOp()
	op.MustKeep = true
	dispatcher, err := c.load(ctx, clone, &op)
	if err != nil {
		return err
	}
	if dispatcher.Current == nil {
		return dispatcher.RetryImport(ctx, op)
	}
	stopped, stop := context.WithCancelCause(ctx)
	stop(errors.New("the task's earlier work on the fleet was stopped"))
	outcome, err := followFor(stopped, clone, dispatcher, op)
	return cmp.Or(err, outcome.OutputErr)
}

// load gives op its input, and returns the dispatcher of clone's jobs.
func (c *Client) load(ctx context.Context, clone *sandbox.Clone, op *box.Op) (*Dispatcher, error) {
	clone.Box.Remote = true
	caller := clone.Caller
	caller.Joined = clone.Joined
	if err := clone.Box.Prepare(ctx); err != nil {
		return nil, err
	}
	saved, err := readRecord(clone.Box.Dir)
	if err != nil {
		return nil, err
	}
	dispatcher := &Dispatcher{client: c, box: clone.Box, Caller: caller, record: saved}
	err = clone.LoadInput(ctx, op, func(load *box.Load) (err error) {
		if load.Snapshot == "" {
			load.Snapshot = dispatcher.Last.Snapshot
			if dispatcher.Last.Detached {
				load.Branch = ""
			}
		}
		if err := os.MkdirAll(dispatcher.path(includedDir), 0o700); err != nil {
			return err
		}
		load.Exclude, err = worktree.IncludeAll(ctx, clone.Checkout, dispatcher.path(includedDir))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("load the sandbox: %w", err)
	}
	return dispatcher, nil
}

// followFor follows the current job, and passes the worker's notes on to clone.
func followFor(ctx context.Context, clone *sandbox.Clone, dispatcher *Dispatcher, op box.Op) (Outcome, error) {
	outcome, err := dispatcher.Follow(ctx, op)
	for _, note := range outcome.Notes {
		clone.Note(text.Line(note, 1000))
	}
	clone.Waited += outcome.Waited
	clone.SetRefused(outcome.Refused)
	return outcome, err
}
