package sandbox

import (
	"context"
	"io"
	"time"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/work"
)

// Lodging is a clone on a worker. The coordinator has described its cargo, and checks its shipments.
type Lodging struct {
	Cargo wire.Cargo
	// Fill puts what the cargo names into a new box.
	Fill func() error
	// Relay, while it is set, gets the shipments.
	Relay func(m wire.Message, data io.Reader) error
}

// Lodge is the clone of a lodging.
func (s *Sandbox) Lodge(b *box.Box, terms wire.Terms, l *Lodging) *Clone {
	return &Clone{Sandbox: s, Box: b, Cache: TaskCache, Terms: terms, Note: func(...string) {}, lodging: l}
}

func (l *Lodging) stow(c *Clone, op *box.Op) error {
	cargo := l.Cargo
	op.Request.Terms, op.Request.Cargo, op.Request.Ship, op.Relay = c.Terms, &cargo, l.Relay != nil, l.Relay
	if cargo.Resume != nil {
		op.Request.Format = wire.ResumeFormat
	}
	if !c.Box.Loaded {
		return l.Fill()
	}
	// After the set-up the tree is put back: what that changes, it changed in the first clone already.
	if op.Request.Work == nil && op.Request.Exec == nil {
		cargo.Snapshot = ""
	}
	return nil
}

// Start runs WORK or else a command, each as the coordinator has readied it, and judges nothing.
func (c *Clone) Start(ctx context.Context, spec *work.Spec, command *executor.Command, output io.Writer, tell func(wire.Message) error) (box.Outcome, error) {
	op := c.op(command != nil && command.Setup, output)
	var limit time.Duration
	if op.Request.Work, op.Request.Exec, op.Tell = spec, command, tell; spec != nil {
		limit = spec.Timeout
	} else {
		limit = command.Timeout
	}
	outcome, err := c.Backend.Run(ctx, c, op, limit)
	outcome.Work = c.unproxied(outcome.Work)
	return outcome, err
}
