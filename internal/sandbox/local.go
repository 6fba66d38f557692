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
	if err := s.checkMounts(s.place()); err != nil {
		return err
	}
	if err := s.chooseEngine(ctx, s.place()); err != nil {
		return err
	}
	return s.furnish(ctx)
}

func (s *Sandbox) chooseEngine(ctx context.Context, place bwrap.Place) error {
	if s.Kind == task.Container {
		engine, err := container.New(ctx, s.Policy)
		if err == nil {
			s.engine, s.Digest, s.ImageID = engine, engine.Digest, engine.ID
		}
		return err
	}
	all, _ := s.programs()
	engine, err := bwrap.New(s.Policy, place, all)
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
	op, err := c.equip(op, c.cacheDir(), allow)
	if err != nil {
		return box.Outcome{}, err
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

// Collect implements [Backend]. The sandbox can reach no host meanwhile.
func (Local) Collect(ctx context.Context, c *Clone) error {
	op, err := c.equip(c.EmptyOp(), c.cacheDir(), nil)
	if err != nil {
		return err
	}
	outcome, err := c.once(ctx, op, collectLimit)
	return cmp.Or(err, outcome.Stranded)
}

func (c *Clone) cacheDir() string { return cmp.Or(c.CacheCopy, c.Dir.Cache(string(c.Cache))) }

// equip gives op the engine, the mounts, the environment and a proxy to the hosts in allow.
func (s *Sandbox) equip(op box.Op, cache string, allow []policy.Host) (box.Op, error) {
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

func (c *Clone) once(ctx context.Context, op box.Op, limit time.Duration) (box.Outcome, error) {
	err := c.Box.Begin(ctx)
	if err == nil && c.lodging != nil {
		err = c.lodging.stow(c, &op)
	} else if err == nil {
		err = c.Stow(ctx, &op, func(load *box.Load) (err error) {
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
	if outcome.Overtime = errors.Is(context.Cause(limited), errOvertime); err != nil || outcome.Began {
		return outcome, err
	}
	if err = c.unfit(outcome); c.Box.Loaded && outcome.Error != "" {
		err = fmt.Errorf("%w (%w)", ErrRuined, err)
	}
	return outcome, cmp.Or(context.Cause(limited), err, errors.New("the sandbox did nothing"))
}
