// Package setup starts a project, and installs the hooks that need none.
package setup

import (
	"context"
	"errors"
	"os"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/team"
	"github.com/belay-run/belay/internal/worktree"
)

// Started is what Init did.
type Started struct {
	Root string
	// Existed says that there was a project already, whose settings were updated.
	Existed bool
	app.AgentChoice
	Repository bool
	Settings   *config.Config
	Fence      fence.State
	// Setup is a command for workspace.setup, where there is none yet.
	Setup  string
	Offers Offers
}

// Init makes dir a project, or updates the settings of the one that is there.
// It writes nothing unless all of its input is good, and a first one that fails leaves nothing.
func Init(ctx context.Context, dir string, by access.Actor, changes []config.Change) (started Started, err error) {
	state, err := statedir.At(dir)
	if err != nil {
		return started, err
	}
	if err := app.MayChange(state); err != nil {
		return started, err
	}
	started.Root = state.Root
	var h *home.Home
	var made Created
	defer func() {
		if h == nil {
			return
		}
		if err = errors.Join(err, h.Store.Close()); err != nil {
			err = errors.Join(err, made.undo())
		}
	}()
	repo, err := state.Repo(ctx)
	if err != nil {
		return started, err
	}
	var settings *config.Config
	var used []config.Change
	if _, statErr := os.Stat(state.Store()); statErr != nil {
		settings, err = config.LoadWithTeam(state.Config(), nil, team.Read(ctx, repo, team.Head))
	} else if h, err = home.Open(ctx, state); err == nil {
		started.Existed = true
		if settings, err = h.Config(ctx); err == nil && settings.Provider == "" {
			used, err = app.LastAgent(ctx, h)
		}
	}
	if err != nil {
		return started, err
	}
	if changes, err = started.Choose(settings, changes, used); err != nil {
		return started, err
	}
	started.Repository = repo != nil
	if h == nil {
		h, made, err = create(ctx, state, repo)
	} else {
		err = state.Protect(repo)
	}
	if err != nil {
		return started, err
	}
	if err := h.As(by).Configure(ctx, changes); err != nil {
		return started, err
	}
	if started.Settings, err = h.Config(ctx); err != nil {
		return started, err
	}
	started.Fence = fence.Try(ctx, h.Dir, started.Settings, false)
	if repo != nil && started.Settings.Workspace.Setup == "" {
		started.Setup = worktree.ProposeSetup(state.Root)
	}
	if repo != nil {
		started.Offers, err = findOffers(ctx, repo, state.Root, started.Settings)
	}
	return started, err
}
