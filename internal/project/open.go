package project

import (
	"cmp"
	"context"
	"os"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/app/setup"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/work"
)

// Open opens the project that contains dir, for actor. In a clone with a team's file, it starts one if there is none.
func Open(ctx context.Context, dir string, actor access.Actor) (*Project, error) {
	state, err := statedir.Find(dir)
	if err != nil {
		h, startErr := setup.ForTeam(ctx, dir, actor)
		if h == nil {
			return nil, cmp.Or(startErr, err)
		}
		return wire(app.New(h, actor), &backends.WorkerCache{}), nil
	}
	h, err := home.Open(ctx, state)
	if err != nil {
		return nil, err
	}
	return wire(app.New(h, actor), &backends.WorkerCache{}), nil
}

// Abandon is Close after a failure. It removes a project that [Ensure] has just started, unless anything is on record there.
type Abandon func(context.Context) (removed bool, err error)

// Ensure opens the project that contains dir or, where there is none, starts one without settings at the top of dir's repository.
func Ensure(ctx context.Context, dir string, actor access.Actor) (*Project, Abandon, error) {
	h, founding, err := setup.Ensure(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	return wire(app.New(h, actor), &backends.WorkerCache{}), func(ctx context.Context) (bool, error) { return founding.Abandon(ctx, h) }, nil
}

// NoticeTask makes the limits on a task apply to this process if one of the
// project's tasks started it, though with its environment cleared. Most MCP
// clients start their servers so.
func (p *Project) NoticeTask() error {
	if !proc.AncestorHas(work.ProjectVariable, p.Root()) {
		return nil
	}
	return os.Setenv(work.ProjectVariable, p.Root())
}
