// Package project opens a project and wires its use cases. The command line, the hub and the MCP server call these and nothing below.
package project

import (
	"context"
	"os"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/app/deinit"
	"github.com/belay-run/belay/internal/app/doctor"
	"github.com/belay-run/belay/internal/app/features"
	"github.com/belay-run/belay/internal/app/history"
	"github.com/belay-run/belay/internal/app/output"
	"github.com/belay-run/belay/internal/app/pool"
	"github.com/belay-run/belay/internal/app/pr"
	"github.com/belay-run/belay/internal/app/rerun"
	"github.com/belay-run/belay/internal/app/runs"
	"github.com/belay-run/belay/internal/app/saved"
	"github.com/belay-run/belay/internal/app/settings"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/app/tasks"
	"github.com/belay-run/belay/internal/app/tokens"
	"github.com/belay-run/belay/internal/app/watch"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/feature"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// Project is an open project, with a handler for each group of use cases. They all act for one actor.
type Project struct {
	Tasks        tasks.Handler
	Output       output.Handler
	Runs         runs.Handler
	Saved        saved.Handler
	Pool         pool.Handler
	PullRequests pr.Handler
	Features     features.Handler
	Watch        watch.Handler
	Reruns       rerun.Handler
	Settings     settings.Handler
	Tokens       tokens.Handler
	Status       status.Handler
	Doctor       doctor.Handler
	Deinit       deinit.Handler
	History      history.Handler

	base app.Base
}

func wire(base app.Base, workers *backends.WorkerCache) *Project {
	h, actor := base.Home, base.Actor
	p := &Project{
		Tasks:        tasks.Handler{Base: base},
		Output:       output.Handler{Base: base},
		Saved:        saved.Handler{Base: base},
		Pool:         pool.Handler{Base: base},
		PullRequests: pr.Handler{Base: base},
		Features:     features.Handler{Base: base},
		Reruns:       rerun.Handler{Base: base},
		Settings:     settings.Handler{Base: base},
		Tokens:       tokens.Handler{Base: base},
		Status:       status.Handler{Base: base, Workers: workers},
		Doctor:       doctor.Handler{Base: base},
		History:      history.Handler{Dir: h.Dir.Root, Actor: actor, Seen: base.Seen},
		base:         base,
	}
	p.Runs = runs.Handler{Base: base, Tasks: p.Tasks, PullRequests: p.PullRequests, Serve: p.Saved.Serve}
	p.Watch = watch.Handler{Base: base, Tasks: p.Tasks, Runs: p.Runs, PullRequests: p.PullRequests}
	p.Watch.EachFeature = func(ctx context.Context, fn func(watch.Handler) error) error {
		return feature.Each(ctx, h.Dir, func(_ feature.Feature, own *home.Home) error {
			if own == nil {
				return nil
			}
			return fn(wire(app.New(own, actor), workers).Watch)
		})
	}
	p.Deinit = deinit.Handler{Base: base, RemoveFeature: func(ctx context.Context, slug string, force bool) ([]git.Ref, error) {
		removed, err := p.Features.Remove(ctx, slug, force)
		return removed.Saved, err
	}}
	return p
}

// As returns the same open project for another actor.
func (p *Project) As(actor access.Actor) *Project {
	return wire(app.New(p.base.Home, actor), p.Status.Workers)
}

// For returns the same open project for one request.
func (p *Project) For(request app.Request) *Project {
	base := p.base
	base.Request = request
	return wire(base, p.Status.Workers)
}

// InFeature opens one of the project's features for fn, with the same actor.
func (p *Project) InFeature(ctx context.Context, slug string, fn func(*Project) error) error {
	return feature.In(ctx, p.base.Home.Dir, slug, func(_ feature.Feature, own *home.Home) error {
		return fn(wire(app.New(own, p.base.Actor), &backends.WorkerCache{}))
	})
}

// BackUp gives the vault a copy of the tasks and settings, if this command has changed them. Inside a task, that is left to the run.
func (p *Project) BackUp(ctx context.Context) error {
	if os.Getenv(work.ProjectVariable) != "" {
		return nil
	}
	return p.base.Home.BackUpChanges(context.WithoutCancel(ctx))
}

// Close closes the project.
func (p *Project) Close() error { return p.base.Home.Close() }

// Root is the project's directory.
func (p *Project) Root() string { return p.base.Home.Dir.Root }

// Command is how to call belay on this project from outside it.
func (p *Project) Command() string { return p.base.Home.Dir.Command() }

// CommandFrom is [Project.Command] for a shell in dir, where a plain belay may mean another project.
func (p *Project) CommandFrom(dir string) string {
	if other, err := statedir.Find(dir); err == nil && other != p.base.Home.Dir {
		return "belay -C " + text.Path(p.base.Home.Dir.Shown())
	}
	return p.Command()
}

// Config reads the project's settings.
func (p *Project) Config(ctx context.Context) (*config.Config, error) { return p.base.Home.Config(ctx) }
