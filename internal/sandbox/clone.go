package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

const (
	// overtime is how long past its time limit a sandbox gets to enforce that limit itself.
	overtime = 30 * time.Second
	// collectLimit bounds the import of a clone's tree. What is not imported stays for the next start.
	collectLimit = 15 * time.Minute
)

var (
	errOvertime = errors.New("the sandbox ran past its limit")
	// ErrBrokenClone means that a sandbox starts, but can no longer open its clone.
	ErrBrokenClone = errors.New("its clone cannot be opened")
)

// Cache names one of a project's package caches.
type Cache string

// A reproduction must not find what a task has built.
const (
	TaskCache      Cache = "tasks"
	ReproduceCache Cache = "reproduce"
)

// Clone is a sandbox together with the box that holds its private clone.
type Clone struct {
	*Sandbox
	Box   *box.Box
	Cache Cache
	// CacheCopy, if set, is a directory that stands in for the cache.
	CacheCopy string
	Terms     wire.Terms
	// Load returns what goes into the box before each start, and the digest of that tree.
	Load func(context.Context) (box.Load, string, error)
	// Into, if set, receives each output, and then OnOutput is called.
	Into     *git.Repo
	OnOutput func(context.Context, box.CheckedOutput) error
	// Note is told what a person should know.
	Note func(notes ...string)
	// Refused lists the hosts that the proxy refused during the last start.
	Refused []policy.Host
	// Failure says how the sandbox itself failed during the last command, if it did.
	Failure string
	// Waited is how long the clone's starts have waited for a worker.
	Waited time.Duration

	throwaway bool
	remote    *RemoteClone
}

// op returns a start without a request. What the set-up changes is nobody's work.
func (s *Sandbox) op(setup bool, output io.Writer) box.Op {
	ignore := func(wire.Message) error { return nil }
	return box.Op{Stdout: output, Report: ignore, MustKeep: !setup, MaxWriteBack: s.Policy.Limits.MaxWriteBack()}
}

// SetRefused records the hosts that the proxy refused during a start, and adds a note if there are any.
func (c *Clone) SetRefused(hosts []policy.Host) {
	c.Refused = hosts
	if err := c.Refusal(); err != nil {
		c.Note(err.Error())
	}
}

// Refusal names the line that would allow the hosts in Refused, or is nil.
func (c *Clone) Refusal() error {
	if len(c.Refused) == 0 {
		return nil
	}
	var names []string
	for _, host := range c.Refused {
		names = append(names, host.String())
	}
	line := `network: {allow: ["` + strings.Join(names, `", "`) + `"]}`
	if !slices.ContainsFunc(c.Refused, func(asked policy.Host) bool { return !c.IsRegistry(asked) }) {
		line = "network: {registries: always}"
	}
	return fmt.Errorf("the sandbox was not let through to %s; to allow that, add to %s: %s", strings.Join(names, ", "), policy.File, line)
}

// IsRegistry reports whether packages come from host.
func (s *Sandbox) IsRegistry(host policy.Host) bool {
	return slices.ContainsFunc(s.registries, func(registry policy.Host) bool { return registry.Covers(host) })
}

// LoadInput gives op its input, after adjust has changed the load, and says where its outputs go.
func (c *Clone) LoadInput(ctx context.Context, op *box.Op, adjust func(*box.Load) error) error {
	op.Request.Terms, op.Request.WantOutput, op.Into = c.Terms, c.Into != nil, c.Into
	op.OnOutput = func(a box.CheckedOutput) error { return c.OnOutput(context.WithoutCancel(ctx), a) }
	load, digest, err := c.Load(ctx)
	op.Digest = digest
	if err == nil {
		err = adjust(&load)
	}
	if err == nil {
		op.Request.Input, err = c.Box.WriteInput(ctx, load)
	}
	return err
}

// Collect fetches the clone's tree as it is, and runs nothing else.
func (c *Clone) Collect(ctx context.Context) error { return c.Backend.Collect(ctx, c) }

// EmptyOp returns a start that runs nothing.
func (c *Clone) EmptyOp() box.Op { return c.op(true, io.Discard) }

// describeOutputErr says why the sandbox's work was not imported, and where it is now.
func (c *Clone) describeOutputErr(cause error) string {
	why := "the sandbox's work was not taken: " + text.Line(cause.Error(), 1000)
	if c.throwaway || c.Backend.Remote() && !c.Box.Dirty {
		return why
	}
	return why + "; it stays in " + c.Box.Work()
}

// describeFailure describes a sandbox that failed after it had begun, or returns "".
func (c *Clone) describeFailure(outcome box.Outcome) string {
	if outcome.EarlyExit == nil {
		return text.Line(outcome.Error, 1000)
	}
	if limit := c.Policy.Limits.Memory; limit > 0 {
		return fmt.Sprintf("%s (limits.memory is %s)", outcome.EarlyExit, limit)
	}
	return outcome.EarlyExit.Error()
}

// Exec runs a command in the project's directory in the clone. It fails if its changes cannot be imported.
func (c *Clone) Exec(ctx context.Context, command executor.Command, output io.Writer) (executor.Exit, error) {
	op := c.op(command.Setup, output)
	command.Project, command.Dir, command.Hold = "", "", nil
	command.Timeout = c.Policy.Limits.Within(command.Timeout)
	op.Request.Exec = &command
	outcome, err := c.Backend.Run(ctx, c, op, command.Timeout)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return executor.Exit{}, err
	}
	exit, why := outcome.Exit, c.describeFailure(outcome)
	if outcome.OutputErr != nil {
		why = c.describeOutputErr(outcome.OutputErr)
	}
	if outcome.Overtime {
		exit.TimedOut = command.Timeout
	}
	c.Failure = why
	if why != "" {
		exit.Code = cmp.Or(exit.Code, 1)
		_, err = fmt.Fprintln(output, "belay:", why)
	}
	return exit, err
}
