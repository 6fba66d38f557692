package project

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/worktree"
)

// Started is what Init did.
type Started struct {
	Root string
	// Existed says that there was a project already, whose settings were updated.
	Existed bool
	// Picked says that the agent was chosen for being installed, and Others are those that are too.
	Picked bool
	Others []agent.Provider
	// Adopted says that the agent is that of the last belay do, since none is installed.
	Adopted    bool
	Repository bool
	Settings   *config.Config
	// Setup is a command for workspace.setup, where there is none yet.
	Setup string
}

// Init makes dir a project, or updates the settings of the one that is there.
// It writes nothing unless all of its input is good, and a first one that fails leaves nothing.
func Init(ctx context.Context, dir string, changes []config.Change) (started Started, err error) {
	state, err := statedir.At(dir)
	if err != nil {
		return started, err
	}
	if err := byPerson(state); err != nil {
		return started, err
	}
	started.Root = state.Root
	var h *home.Home
	var made founding
	defer func() {
		if h == nil {
			return
		}
		if err = errors.Join(err, h.Store.Close()); err != nil {
			err = errors.Join(err, made.undo())
		}
	}()
	var settings *config.Config
	var used []config.Change
	if _, statErr := os.Stat(state.Store()); statErr != nil {
		settings, err = config.Load(state.Config(), nil)
	} else if h, err = home.Open(ctx, state); err == nil {
		started.Existed = true
		if settings, err = h.Config(ctx); err == nil && settings.Provider == "" {
			used, err = lastAgent(ctx, h)
		}
	}
	if err != nil {
		return started, err
	}
	if changes, err = started.chooseAgent(settings, changes, used); err != nil {
		return started, err
	}
	repo, err := state.Repo(ctx)
	if err != nil {
		return started, err
	}
	started.Repository = repo != nil
	if h == nil {
		h, made, err = found(ctx, state, repo)
	} else {
		err = state.Protect(ctx, repo)
	}
	if err != nil {
		return started, err
	}
	if err := h.Configure(ctx, changes); err != nil {
		return started, err
	}
	if started.Settings, err = h.Config(ctx); err == nil && repo != nil && started.Settings.Workspace.Setup == "" {
		started.Setup = worktree.ProposeSetup(state.Root)
	}
	return started, err
}

// create makes a new store. Its tasks take no id that the transcripts and refs of a lost one have.
func create(ctx context.Context, state statedir.Dir) (*home.Home, error) {
	last, err := state.LastTask()
	if err == nil {
		err = store.Create(ctx, state.Store())
		if err == nil {
			err = config.Create(state.Config())
		}
	}
	if err != nil {
		return nil, err
	}
	h, err := home.Open(ctx, state)
	if err != nil || last == 0 {
		return h, err
	}
	return h, h.Update(ctx, func(tx *store.Tx) error { return tx.StartIDsAfter(last) })
}

// lastAgent returns the settings that name the agent of the last belay do, if there was one.
func lastAgent(ctx context.Context, h *home.Home) ([]config.Change, error) {
	tasks, err := store.Read(ctx, h.Store, (*store.Tx).Tasks)
	for _, t := range slices.Backward(tasks) {
		if t.Settings[string(config.Provider)] == "" {
			continue
		}
		values := map[config.Name]string{}
		for _, name := range []config.Name{config.Provider, config.Model, config.Command} {
			if value := t.Settings[string(name)]; value != "" {
				values[name] = value
			}
		}
		return config.Parse(values)
	}
	return nil, err
}

// chooseAgent completes changes with a provider, where there is none yet: an installed one, or else that of fallback.
func (s *Started) chooseAgent(settings *config.Config, changes, fallback []config.Change) ([]config.Change, error) {
	if err := settings.With(changes...); err != nil {
		return nil, err
	}
	given := func(name config.Name) bool {
		return slices.ContainsFunc(changes, func(c config.Change) bool { return c.Key.Name == name && c.Value != "" })
	}
	provider := settings.Provider
	switch installed := providers.Installed(); {
	case given(config.Command) && !given(config.Provider):
		provider = agent.Command
	case given(config.Command) && !provider.HasCommand():
		return nil, fault.Usage.Errorf("--command goes with the command provider or acp, not with %s; leave one of them out", provider)
	case provider.HasCommand() && settings.Command == "":
		return nil, fault.Usage.Errorf("the %s provider needs its command; add: --command CMD", provider)
	case provider != "":
		provider = settings.Coder().Provider
	case len(installed) == 0 && len(fallback) > 0:
		s.Adopted = true
		return append(changes, slices.DeleteFunc(fallback, func(c config.Change) bool { return given(c.Key.Name) })...), nil
	case len(installed) == 0:
		return nil, noAgent()
	default:
		provider, s.Picked = installed[0].Name, true
		for _, other := range installed[1:] {
			s.Others = append(s.Others, other.Name)
		}
	}
	chosen, err := config.Parse(map[config.Name]string{config.Provider: string(provider)})
	return append(slices.DeleteFunc(changes, func(c config.Change) bool { return c.Key.Name == config.Provider }), chosen...), err
}

func noAgent() error {
	const message = "no agent found on PATH; install claude (npm install -g @anthropic-ai/claude-code) " +
		"or codex (npm install -g @openai/codex), or name any program with: belay init --command CMD"
	for _, provider := range []agent.Provider{agent.Anthropic, agent.OpenAI} {
		if key := strings.ToUpper(string(provider)) + "_API_KEY"; os.Getenv(key) != "" {
			return fault.Usage.Errorf("%s\n%s is set, so you can also code through that API with: belay init --provider %s", message, key, provider)
		}
	}
	return fault.Usage.Errorf(message)
}
