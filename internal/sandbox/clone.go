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
	// overtime is how long past its limit a sandbox is trusted to keep that limit itself.
	overtime = 30 * time.Second
	// collectLimit bounds the fetching of a clone's tree. What does not come out stays for the next start.
	collectLimit = 15 * time.Minute
)

var (
	errOvertime = errors.New("the sandbox ran past its limit")
	// ErrRuined says that a sandbox starts, and can no longer open its clone.
	ErrRuined = errors.New("its clone cannot be opened")
)

// Cache names one of a project's package caches.
type Cache string

// A reproduction must not find what a task has built.
const (
	TaskCache      Cache = "tasks"
	ReproduceCache Cache = "reproduce"
)

// Clone is a sandbox at work in one box.
type Clone struct {
	*Sandbox
	Box   *box.Box
	Cache Cache
	// CacheCopy, if set, is a directory that stands in for the cache.
	CacheCopy string
	Terms     wire.Terms
	// Load says what goes in before each start, and gives the digest of that.
	Load func(context.Context) (box.Load, string, error)
	// Into, if set, receives what comes out, and Arrived is told.
	Into    *git.Repo
	Arrived func(context.Context, box.Arrival) error
	// Note is told what a person should know.
	Note func(notes ...string)
	// Refused lists the hosts that the last start asked for in vain.
	Refused []policy.Host
	// Broke says how the sandbox itself failed during the last command, if it did.
	Broke string

	// Waited is how long its starts have waited for a worker.
	Waited time.Duration

	throwaway bool
	lodging   *Lodging
}

func ignore(wire.Message) error { return nil }

// op returns a start without a request. What the set-up leaves is nobody's work.
func (s *Sandbox) op(setup bool, output io.Writer) box.Op {
	return box.Op{Output: output, Tell: ignore, Precious: !setup, MaxWriteBack: s.Policy.Limits.MaxWriteBack()}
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

// Stow gives op its cargo, and says where its shipments go.
func (c *Clone) Stow(ctx context.Context, op *box.Op, adjust func(*box.Load) error) error {
	op.Request.Terms, op.Request.Ship, op.Into = c.Terms, c.Into != nil, c.Into
	op.Arrived = func(a box.Arrival) error { return c.Arrived(context.WithoutCancel(ctx), a) }
	load, digest, err := c.Load(ctx)
	if op.Digest = digest; err == nil {
		err = adjust(&load)
	}
	if err == nil {
		op.Request.Cargo, err = c.Box.Stow(ctx, load)
	}
	return err
}

// Collect fetches the clone's tree as it is, and runs nothing else.
func (c *Clone) Collect(ctx context.Context) error { return c.Backend.Collect(ctx, c) }

// EmptyOp returns a start that runs nothing.
func (c *Clone) EmptyOp() box.Op { return c.op(true, io.Discard) }

// stranded tells where work is that could not come out.
func (c *Clone) stranded(cause error) string {
	why := "the sandbox's work was not taken: " + text.Line(cause.Error(), 1000)
	if c.throwaway || c.Backend.Remote() && !c.Box.Dirty {
		return why
	}
	return why + "; it stays in " + c.Box.Work()
}

// broke describes a sandbox that failed after it had begun, or returns "".
func (c *Clone) broke(outcome box.Outcome) string {
	if outcome.Death == nil {
		return text.Line(outcome.Error, 1000)
	}
	if limit := c.Policy.Limits.Memory; limit > 0 {
		return fmt.Sprintf("%s (limits.memory is %s)", outcome.Death, limit)
	}
	return outcome.Death.Error()
}

// Exec runs a command at the project's place in the clone. If its changes cannot come out, it has failed.
func (c *Clone) Exec(ctx context.Context, command executor.Command, output io.Writer) (executor.Exit, error) {
	op := c.op(command.Setup, output)
	command.Project, command.Dir, command.Hold, command.Timeout = "", "", nil, c.Policy.Limits.Within(command.Timeout)
	op.Request.Exec = &command
	outcome, err := c.Backend.Run(ctx, c, op, command.Timeout)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return executor.Exit{}, err
	}
	exit, why := outcome.Exit, c.broke(outcome)
	if outcome.Stranded != nil {
		why = c.stranded(outcome.Stranded)
	}
	if outcome.Overtime {
		exit.TimedOut = command.Timeout
	}
	if c.Broke = why; why != "" {
		exit.Code = cmp.Or(exit.Code, 1)
		_, err = fmt.Fprintln(output, "belay:", why)
	}
	return exit, err
}
