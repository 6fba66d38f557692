package isolated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/box"
	"github.com/belay-run/belay/internal/executor/egress"
	"github.com/belay-run/belay/internal/executor/policy"
	"github.com/belay-run/belay/internal/executor/wire"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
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

// op is a start that may reach the allowed hosts and more.
func (s *Sandbox) op(cache Cache, more []policy.Host, output io.Writer) (box.Op, error) {
	if s.fleet != nil {
		return box.Op{Mounts: []policy.Mount{{}}, Proxy: &egress.Proxy{}, Output: output, Tell: ignore, MaxWriteBack: s.Policy.Limits.MaxWriteBack()}, nil
	}
	dir := s.Dir.Cache(string(cache))
	op := box.Op{
		Engine: s.engine, Mounts: append([]policy.Mount{{Source: dir, Target: wire.Cache, Writable: true}}, s.mounts...),
		Proxy: &egress.Proxy{Allow: slices.Concat(s.Policy.Network.Allow, more)}, Request: s.request, Output: output,
		Tell: ignore, MaxWriteBack: s.Policy.Limits.MaxWriteBack(),
	}
	for _, host := range op.Proxy.Allow {
		if host.Name == policy.Loopback && host.Port >= 1024 && !slices.Contains(op.Request.Forward, host.Port) {
			op.Request.Forward = append(op.Request.Forward, host.Port)
		}
	}
	return op, os.MkdirAll(dir, 0o700)
}

func (c *Clone) op(setup bool, output io.Writer) (box.Op, error) {
	var more []policy.Host
	if when := c.Policy.Network.Registries; when == policy.Always || setup && when != policy.Never {
		more = c.registries
	}
	op, err := c.Sandbox.op(c.Cache, more, output)
	op.Precious, op.Mounts[0].Source = !setup, cmp.Or(c.CacheCopy, op.Mounts[0].Source)
	return op, err
}

// run makes one start, and another to fetch what that did not ship. The error says that nothing ran, or is belay's own.
func (c *Clone) run(ctx context.Context, op box.Op, limit time.Duration) (box.Outcome, error) {
	if c.fleet != nil {
		return c.runAway(ctx, op)
	}
	outcome, err := c.once(ctx, op, limit)
	if c.Refused = op.Proxy.Refused(); len(c.Refused) > 0 {
		c.Note(c.Refusal().Error())
	}
	if outcome.Stranded != nil && err == nil {
		// An interrupted run still fetches its work, and does not wait long for it.
		lingering, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
		defer cancel(nil)
		defer context.AfterFunc(ctx, func() { time.AfterFunc(overtime, func() { cancel(errOvertime) }) })()
		outcome.Stranded = c.Collect(lingering)
	}
	return outcome, err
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

// stow gives op its cargo, and says where its shipments go.
func (c *Clone) stow(ctx context.Context, op *box.Op, adjust func(*box.Load) error) error {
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

func (c *Clone) once(ctx context.Context, op box.Op, limit time.Duration) (box.Outcome, error) {
	err := c.Box.Begin(ctx)
	if err == nil && c.lodging != nil {
		err = c.lodging.stow(c, &op)
	} else if err == nil {
		err = c.stow(ctx, &op, func(load *box.Load) (err error) {
			if !c.Box.Loaded {
				load.Exclude, err = workspace.IncludeAll(ctx, c.Checkout, c.Box.Work())
			}
			return err
		})
	}
	if err != nil {
		return box.Outcome{}, fmt.Errorf("load the sandbox: %w", err)
	}
	limited := ctx
	if limit > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, limit+overtime, errOvertime)
		defer cancel()
	}
	outcome, err := c.Box.Run(limited, op)
	if outcome.Overtime = errors.Is(context.Cause(limited), errOvertime); err != nil || outcome.Began {
		return outcome, err
	}
	if err = c.unfit(outcome); c.Box.Loaded && outcome.Error != "" {
		err = fmt.Errorf("%w (%w)", ErrRuined, err)
	}
	return outcome, cmp.Or(context.Cause(limited), err, errors.New("the sandbox did nothing"))
}

// Collect fetches the clone's tree as it is, and runs nothing else.
func (c *Clone) Collect(ctx context.Context) error {
	op, err := c.op(false, io.Discard)
	if err != nil {
		return err
	}
	if c.fleet != nil {
		return c.collectAway(ctx, op)
	}
	op.Precious, op.Proxy.Allow, op.Request.Forward = false, nil, nil
	outcome, err := c.once(ctx, op, collectLimit)
	return cmp.Or(err, outcome.Stranded)
}

// stranded tells where work is that could not come out.
func (c *Clone) stranded(cause error) string {
	why := "the sandbox's work was not taken: " + text.Line(cause.Error(), 1000)
	if c.throwaway || c.fleet != nil && !c.Box.Dirty {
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
	op, err := c.op(command.Setup, output)
	if err != nil {
		return executor.Exit{}, err
	}
	command.Project, command.Dir, command.Hold, command.Timeout = "", "", nil, c.Policy.Limits.Within(command.Timeout)
	op.Request.Exec = &command
	outcome, err := c.run(ctx, op, command.Timeout)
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
