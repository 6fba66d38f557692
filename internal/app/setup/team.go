package setup

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/team"
	"github.com/belay-run/belay/internal/work"
)

// ForTeam starts a project in a clone that has a team's file, which stands in for belay init. Elsewhere it returns nil.
func ForTeam(ctx context.Context, dir string, by access.Actor) (*home.Home, error) {
	repo, err := git.Open(ctx, dir)
	if err != nil || team.Read(ctx, repo, team.Head).Data == nil {
		return nil, nil //nolint:nilerr // The caller says that there is no project.
	}
	h, _, err := Ensure(ctx, dir)
	if err != nil {
		return nil, err
	}
	settings, err := h.Config(ctx)
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	// Where no agent is installed, the first run says so.
	if chosen, err := new(app.AgentChoice).Choose(settings, nil, nil); err == nil {
		if err := h.As(by).Configure(ctx, chosen); err != nil {
			return nil, errors.Join(err, h.Close())
		}
	}
	return h, nil
}

// Trusting is what a team's file asks the user to allow.
type Trusting struct {
	// Values are in full.
	Values []config.Value `json:"settings"`
	repo   *git.Repo
}

// AskTrust lists the settings that do not count yet, of the team's file in rev. For "" that is where the next task would start. It needs no project.
func AskTrust(ctx context.Context, dir, rev string) (asked Trusting, err error) {
	here, err := statedir.At(dir)
	if err != nil {
		return asked, err
	}
	if asked.repo, err = here.Checkout(ctx); err != nil {
		return asked, err
	}
	if os.Getenv(work.ProjectVariable) != "" {
		return asked, fault.Refused.Errorf("inside a task, nothing can be trusted")
	}
	if rev != "" {
		commit, err := asked.repo.Resolve(ctx, rev)
		if commit == "" {
			return asked, cmp.Or(err, fault.Usage.Errorf("there is no commit %q", rev))
		}
		rev = string(commit)
	}
	settings, err := settingsAt(ctx, dir, asked.repo, rev)
	if err != nil {
		return asked, err
	} else if err := settings.Team.Broken(); err != nil {
		return asked, err
	} else if settings.Team.Names == nil {
		return asked, fault.Refused.Errorf("no %s with settings is committed here; write one with: belay config export %[1]s", config.TeamFileName)
	}
	asked.Values = append([]config.Value{}, settings.Team.Untrusted...)
	return asked, nil
}

func settingsAt(ctx context.Context, dir string, repo *git.Repo, rev string) (settings *config.Config, err error) {
	state, err := statedir.Find(dir)
	if err != nil || !strings.HasPrefix(state.Root+"/", string(repo.Top)+"/") {
		return config.LoadWithTeam("", nil, team.Read(ctx, repo, cmp.Or(rev, team.Head)))
	}
	h, err := home.Open(ctx, state)
	if err != nil {
		return nil, err
	}
	if rev == "" {
		settings, err = h.Config(ctx)
	} else {
		settings, err = h.ConfigAt(ctx, repo, rev)
	}
	return settings, errors.Join(err, h.Close())
}

// Grant lets exactly the values that were asked for count.
func (t Trusting) Grant() error { return team.Trust(t.repo, t.Values) }

// ForgetTrust takes back all that was trusted in dir's repository.
func ForgetTrust(ctx context.Context, dir string) error {
	repo, err := git.Open(ctx, dir)
	if err != nil {
		return err
	}
	return team.Forget(repo)
}
