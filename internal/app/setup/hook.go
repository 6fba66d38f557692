package setup

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/hook"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace/obstacle"
)

// SetHooks installs belay's hooks in the user's settings of a CLI, or removes them.
func SetHooks(provider agent.Provider, on, saveOnly bool) (hook.Edited, error) {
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
	return hook.Install(file, program, saveOnly)
}

// Hook answers one of a CLI's events. Inside a task it does nothing: that has its own check.
func Hook(ctx context.Context, in hook.Input) (hook.Output, error) {
	if os.Getenv(work.ProjectVariable) != "" {
		return hook.Output{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, hook.Timeout)
	defer cancel()
	return hook.Handle(ctx, in, func() (hook.Rules, error) { return rulesAt(ctx, in.Dir) })
}

// rulesAt are those of the project at dir or, without one, the user's own.
func rulesAt(ctx context.Context, dir string) (rules hook.Rules, err error) {
	// Nothing holds a conversation's pushes, so under a gate none is asked for.
	of := func(settings *config.Config, err error) (hook.Rules, error) {
		if err != nil {
			return hook.Rules{}, err
		}
		pushed := settings.Requirement() == config.RequirePushed && !settings.Review.Enabled
		return hook.Rules{Pushed: pushed, Limits: repostate.LimitsOf(settings), Vault: settings.Vault}, nil
	}
	state, err := statedir.Find(dir)
	if err != nil {
		return of(config.Load("", nil))
	}
	own, err := home.Open(ctx, state)
	if err != nil {
		return rules, err
	}
	defer func() { err = errors.Join(err, own.Close()) }()
	if rules, err = of(own.Config(ctx)); !rules.Pushed {
		return rules, err
	}
	repo, err := own.Dir.Repo(ctx)
	if err != nil {
		return rules, err
	}
	held, err := obstacle.Unapproved(ctx, own, repo)
	rules.Pushed = held == nil
	return rules, err
}
