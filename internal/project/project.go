// Package project is the operations on a belay project. The command line, the
// hub and the MCP server call these and nothing below.
package project

import (
	"context"
	"os"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/run"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/work"
)

// Project is an open project.
type Project struct {
	home  *home.Home
	fleet backends.WorkerCache
	// founding is set where Ensure has started the project.
	founding founding
}

// Open opens the project that contains dir.
func Open(ctx context.Context, dir string) (*Project, error) {
	state, err := statedir.Find(dir)
	// A task's worktree may lie outside its project.
	if own := os.Getenv(work.ProjectVariable); fault.KindOf(err) == fault.Usage && own != "" {
		state, err = inWorktreeOf(ctx, own, dir, err)
	}
	if err != nil {
		return nil, err
	}
	h, err := home.Open(ctx, state)
	if err != nil {
		return nil, err
	}
	return &Project{home: h}, nil
}

// Close closes the project.
func (p *Project) Close() error { return p.home.Store.Close() }

// Root is the project's directory.
func (p *Project) Root() string { return p.home.Dir.Root }

// Command is how to call belay on this project from outside it.
func (p *Project) Command() string { return p.home.Dir.Command() }

// Config reads the project's settings.
func (p *Project) Config(ctx context.Context) (*config.Config, error) { return p.home.Config(ctx) }

// Configure checks and saves settings. A run picks them up at its next task.
func (p *Project) Configure(ctx context.Context, changes []config.Change) (*config.Config, error) {
	if err := byPerson(p.home.Dir); err != nil {
		return nil, err
	}
	if _, err := p.Config(ctx); err != nil {
		return nil, err
	}
	if err := p.home.Configure(ctx, changes); err != nil {
		return nil, err
	}
	return p.Config(ctx)
}

// byPerson keeps an agent from changing the project that it works for: it must
// not publish, approve itself or mark itself done.
func byPerson(dir statedir.Dir) error {
	if own := os.Getenv(work.ProjectVariable); own != "" && (statedir.Dir{Root: own}).Family() == dir.Family() {
		return fault.Refused.Errorf("inside a task, only commands that read and belay salvage now work on its own project")
	}
	return nil
}

// settle readies the project for a person's change: a killed run is recovered first.
func (p *Project) settle(ctx context.Context) (*config.Config, error) {
	if err := byPerson(p.home.Dir); err != nil {
		return nil, err
	}
	settings, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	return settings, run.Recover(ctx, p.home, settings)
}
