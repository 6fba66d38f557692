package project

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/hook"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/work"
)

// SetHooks installs belay's hooks in the user's settings of a CLI, or removes them.
func SetHooks(provider agent.Provider, on bool) (hook.Edited, error) {
	if os.Getenv(work.ProjectVariable) != "" {
		return hook.Edited{}, fault.Refused.Errorf("a task cannot change the user's hooks")
	}
	file, err := hook.File(provider)
	if err != nil {
		return hook.Edited{}, err
	} else if !on {
		return hook.Uninstall(file)
	}
	program, err := os.Executable()
	if err != nil {
		return hook.Edited{}, err
	}
	// A package manager's link outlasts an upgrade, and the file behind it does not.
	if link, err := proc.Find("belay"); err == nil {
		if target, err := filepath.EvalSymlinks(link); err == nil && target == program {
			program = link
		}
	}
	return hook.Install(file, program)
}

// Hook answers one of a CLI's events. Inside a task it does nothing: that has its own check.
func Hook(ctx context.Context, in hook.Input) (hook.Output, error) {
	if os.Getenv(work.ProjectVariable) != "" {
		return hook.Output{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, hook.Patience)
	defer cancel()
	return hook.Handle(ctx, in, func() (hook.Rules, error) {
		settings, err := settingsAt(ctx, in.Dir)
		if err != nil {
			return hook.Rules{}, err
		}
		// Nothing holds a conversation's pushes, so under the gate none is asked for.
		return hook.Rules{Pushed: settings.Requirement() == config.RequirePushed && !settings.Review.Enabled, MaxFile: settings.Salvage.MaxFile}, nil
	})
}

// settingsAt are those of the project at dir or, without one, the user's own.
func settingsAt(ctx context.Context, dir string) (*config.Config, error) {
	if _, err := statedir.Find(dir); err != nil {
		return config.Load("", nil)
	}
	p, err := Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	settings, err := p.Config(ctx)
	return settings, errors.Join(err, p.Close())
}
