package isolated

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/executor/box"
	"github.com/belay-run/belay/internal/executor/sandbox"
	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

// openFleet readies a sandbox whose every start is a new clone on some worker.
func (s *Sandbox) openFleet(ctx context.Context, place sandbox.Place) (err error) {
	if s.fleet, err = fleet.Dial(ctx, s.Fleet, s.Dir); err != nil {
		return err
	}
	s.registries, _ = registries(s.Dir.Root)
	s.request.Agent = s.Agent.Portable()
	if err := s.checkMounts(place); err != nil {
		return err
	}
	return s.introduce(ctx)
}

// OnFleet is the link to the fleet, or nil for a sandbox on this machine.
func (s *Sandbox) OnFleet() *fleet.Client { return s.fleet }

// joined learns from a worker what only that can know.
func (s *Sandbox) joined(j fleet.Joined, work bool) error {
	if work {
		s.Digest, s.ImageID, s.AgentVersion = text.Line(j.Setting.ImageDigest, 200), text.Line(j.Setting.ImageID, 200), text.Line(j.AgentVersion, 200)
		s.request.Agent.Model, s.request.Agent.Effort = text.Line(j.Agent.Model, 200), text.Line(j.Agent.Effort, 200)
	}
	if s.Caller.Joined == nil {
		return nil
	}
	return s.Caller.Joined(j, work)
}

// desk opens the box's, and loads op.
func (c *Clone) desk(ctx context.Context, op *box.Op) (*fleet.Desk, error) {
	c.Box.Remote = true
	caller := c.Caller
	caller.Joined = c.joined
	if err := c.Box.Begin(ctx); err != nil {
		return nil, err
	}
	desk, err := c.fleet.Desk(c.Box, caller)
	if err != nil {
		return nil, err
	}
	err = c.stow(ctx, op, func(load *box.Load) error {
		if last := desk.Tree(); load.Snapshot == "" {
			if load.Snapshot = last.Snapshot; last.Detached {
				load.Branch = ""
			}
		}
		dir, err := desk.Included()
		if err == nil {
			load.Exclude, err = workspace.IncludeAll(ctx, c.Checkout, dir)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("load the sandbox: %w", err)
	}
	return desk, nil
}

// runAway makes one start on the fleet. WORK that a killed run has left out there in the same role stands for it.
func (c *Clone) runAway(ctx context.Context, op box.Op) (box.Outcome, error) {
	desk, err := c.desk(ctx, &op)
	if err != nil {
		return box.Outcome{}, err
	}
	role, pending := desk.Pending()
	if !pending {
		terms := fleet.Terms{Policy: c.Policy, Agent: c.Agent.Portable(), Commands: c.Commands, Identity: c.request.Files[identityFile], Registries: c.registries}
		if err = context.Cause(ctx); err == nil {
			err = desk.Send(ctx, terms, op)
		}
		if err != nil {
			return box.Outcome{}, cmp.Or(context.Cause(ctx), err)
		}
	}
	outcome, err := c.followAway(ctx, desk, op)
	switch {
	case err != nil:
	case pending && ctx.Err() == nil && (outcome.Cancelled || op.Request.Work == nil || op.Request.Work.Role != role):
		return c.runAway(ctx, op)
	case outcome.Cancelled && (ctx.Err() == nil || !outcome.Began):
		err = cmp.Or(context.Cause(ctx), error(fleet.Unserved{Cause: errors.New("its workflow was cancelled by somebody else")}))
	}
	return outcome.Outcome, err
}

func (c *Clone) followAway(ctx context.Context, desk *fleet.Desk, op box.Op) (fleet.Outcome, error) {
	outcome, err := desk.Follow(ctx, op)
	for _, note := range outcome.Notes {
		c.Note(text.Line(note, 1000))
	}
	if c.Refused, c.Waited = outcome.Refused, c.Waited+outcome.Waited; len(c.Refused) > 0 {
		c.Note(c.Refusal().Error())
	}
	return outcome, err
}

// collectAway stops the piece that is out, if any, and takes in what it has made.
func (c *Clone) collectAway(ctx context.Context, op box.Op) error {
	desk, err := c.desk(ctx, &op)
	if err != nil {
		return err
	}
	if _, pending := desk.Pending(); !pending {
		return desk.Reland(ctx, op)
	}
	stopped, stop := context.WithCancelCause(ctx)
	stop(errors.New("the task's earlier work on the fleet was stopped"))
	outcome, err := c.followAway(stopped, desk, op)
	return cmp.Or(err, outcome.Stranded)
}
