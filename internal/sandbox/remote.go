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

// RemoteClone is a clone on a worker. The coordinator has described its input, and checks its outputs.
type RemoteClone struct {
	Input wire.Input
	// Fill puts the objects and files that the input names into a new box.
	Fill func() error
	// Relay, while it is set, gets the outputs.
	Relay func(m wire.Message, data io.Reader) error
}

// CloneOnWorker returns the Clone that runs a RemoteClone in b.
func (s *Sandbox) CloneOnWorker(b *box.Box, terms wire.Terms, r *RemoteClone) *Clone {
	return &Clone{Sandbox: s, Box: b, Cache: TaskCache, Terms: terms, Note: func(...string) {}, remote: r}
}

func (r *RemoteClone) loadInput(c *Clone, op *box.Op) error {
	input := r.Input
	op.Request.Terms, op.Request.Input, op.Request.WantOutput, op.Relay = c.Terms, &input, r.Relay != nil, r.Relay
	if input.Resume != nil {
		op.Request.Format = wire.ResumeFormat
	}
	if !c.Box.Loaded {
		return r.Fill()
	}
	// Each start resets the tree to the snapshot, which has the set-up's changes already. A start that only collects must not.
	if op.Request.Work == nil && op.Request.Exec == nil {
		input.Snapshot = ""
	}
	return nil
}

// Start runs WORK or else a command, as the coordinator has prepared it, and leaves the checks to the coordinator.
func (c *Clone) Start(
	ctx context.Context, spec *work.Spec, command *executor.Command, output io.Writer, report func(wire.Message) error,
) (box.Outcome, error) {
	op := c.op(command != nil && command.Setup, output)
	op.Request.Work, op.Request.Exec, op.Report = spec, command, report
	var limit time.Duration
	if spec != nil {
		limit = spec.Timeout
	} else {
		limit = command.Timeout
	}
	outcome, err := c.Backend.Run(ctx, c, op, limit)
	outcome.Work = c.unproxied(outcome.Work)
	return outcome, err
}
