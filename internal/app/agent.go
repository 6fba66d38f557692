package app

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/store"
)

// LastAgent returns the settings that name the agent of the last belay do, if there was one.
func LastAgent(ctx context.Context, h *home.Home) ([]config.Change, error) {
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

// AgentChoice says how an agent came to be chosen.
type AgentChoice struct {
	// Picked says that the agent was chosen for being installed, and Others are those that are too.
	Picked bool
	Others []agent.Provider
	// Adopted says that the agent is that of the last belay do, since none is installed.
	Adopted bool
}

// Choose adds a provider to changes if none is set: an installed one, or else the one in fallback.
func (s *AgentChoice) Choose(settings *config.Config, changes, fallback []config.Change) ([]config.Change, error) {
	if err := settings.With(changes...); err != nil {
		return nil, err
	}
	given := func(name config.Name) bool {
		return slices.ContainsFunc(changes, func(c config.Change) bool { return c.Key.Name == name && c.Value != "" })
	}
	provider := settings.Provider
	installed := providers.Installed()
	switch {
	case given(config.Command) && !given(config.Provider):
		provider = agent.Command
	case given(config.Command) && !provider.HasCommand():
		return nil, fault.Usage.Errorf("--command goes with the command provider or acp, not with %s; leave one of them out", provider)
	case !given(config.Provider) && (settings.Get(config.Provider).Source == config.FromTeam || settings.Team.IsBroken()):
		// A copy would hide the team's next choice.
		return changes, nil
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
