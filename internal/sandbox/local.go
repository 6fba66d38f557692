package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/bwrap"
	"github.com/belay-run/belay/internal/sandbox/container"
	"github.com/belay-run/belay/internal/sandbox/egress"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/worktree"
)

// Local is the backend that starts sandboxes on this machine, with bubblewrap or in a container.
type Local struct{}

// Remote implements [Backend].
func (Local) Remote() bool { return false }

// Working implements [Backend]. A local sandbox ends with the belay that started it.
func (Local) Working(*Clone) bool { return false }

// Open implements [Backend].
func (Local) Open(ctx context.Context, s *Sandbox) (err error) {
	if s.Agent.Provider != "" {
		if s.gateway, err = providers.Gateway(s.Agent, proc.Environ()); err != nil {
			return err
		}
	}
	if err := s.checkMounts(s.hidden()); err != nil {
		return err
	}
	if err := s.chooseEngine(ctx, s.hidden()); err != nil {
		return err
	}
	return s.prepare(ctx)
}

func (s *Sandbox) chooseEngine(ctx context.Context, hidden bwrap.Hidden) error {
	if s.Kind == task.Container {
		engine, err := container.New(ctx, s.Policy)
		if err == nil {
			s.engine, s.Digest, s.ImageID = engine, engine.Digest, engine.ID
		}
		return err
	}
	all, _ := s.programs()
	engine, err := bwrap.New(s.Policy, hidden, all)
	if err == nil {
		s.engine, s.request.Env = engine, engine.Env
	}
	return err
}

// Run implements [Backend]. A second start fetches whatever the first did not send out.
func (Local) Run(ctx context.Context, c *Clone, op box.Op, limit time.Duration) (box.Outcome, error) {
	allow := c.Policy.Network.Allow
	setup := op.Request.Exec != nil && op.Request.Exec.Setup
	if when := c.Policy.Network.Registries; when == policy.Always || setup && when != policy.Never {
		allow = slices.Concat(allow, c.registries)
	}
	op, err := c.configure(op, c.cacheDir(), allow)
	if err != nil {
		return box.Outcome{}, err
	}
	outcome, err := c.startOnce(ctx, op, limit)
	c.SetRefused(op.Proxy.Refused())
	if outcome.OutputErr != nil && err == nil {
		// An interrupted run still fetches its work, and does not wait long for it.
		lingering, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
		defer cancel(nil)
		defer context.AfterFunc(ctx, func() { time.AfterFunc(overtime, func() { cancel(errOvertime) }) })()
		outcome.OutputErr = c.Collect(lingering)
	}
	return outcome, err
}

// Collect implements [Backend]. The sandbox can reach no host meanwhile.
func (Local) Collect(ctx context.Context, c *Clone) error {
	op, err := c.configure(c.EmptyOp(), c.cacheDir(), nil)
	if err != nil {
		return err
	}
	outcome, err := c.startOnce(ctx, op, collectLimit)
	return cmp.Or(err, outcome.OutputErr)
}

func (c *Clone) cacheDir() string { return cmp.Or(c.CacheCopy, c.Dir.Cache(string(c.Cache))) }

// configure gives op the engine, the mounts, the environment and a proxy to the hosts in allow.
func (s *Sandbox) configure(op box.Op, cache string, allow []policy.Host) (box.Op, error) {
	request := s.request
	request.Work, request.Exec = op.Request.Work, op.Request.Exec
	for _, host := range allow {
		if host.Name == policy.Loopback && host.Port >= 1024 && !slices.Contains(request.Forward, host.Port) {
			request.Forward = append(request.Forward, host.Port)
		}
	}
	op.Request, op.Engine = request, s.engine
	op.Mounts = append([]policy.Mount{{Source: cache, Target: wire.Cache, Writable: true}}, s.mounts...)
	op.Proxy = &egress.Proxy{Allow: allow}
	if request.Work != nil {
		op.Proxy.Gateway = s.gateway
	}
	return op, os.MkdirAll(cache, 0o700)
}

func (c *Clone) startOnce(ctx context.Context, op box.Op, limit time.Duration) (box.Outcome, error) {
	err := c.Box.Prepare(ctx)
	if err == nil && c.remote != nil {
		err = c.remote.loadInput(c, &op)
	} else if err == nil {
		err = c.LoadInput(ctx, &op, func(load *box.Load) (err error) {
			if !c.Box.Loaded {
				load.Exclude, err = worktree.IncludeAll(ctx, c.Checkout, c.Box.Work())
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
	outcome.Overtime = errors.Is(context.Cause(limited), errOvertime)
	if err != nil || outcome.Began {
		return outcome, err
	}
	err = c.startError(outcome)
	if c.Box.Loaded && outcome.Error != "" {
		err = fmt.Errorf("%w (%w)", ErrBrokenClone, err)
	}
	return outcome, cmp.Or(context.Cause(limited), err, errors.New("the sandbox did nothing"))
}
