package acp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
)

const opencodeSettings = "OPENCODE_CONFIG_CONTENT"

func startOpencode(config agent.Config, turn agent.Turn) ([]string, proc.Env, error) {
	argv := []string{string(agent.Opencode), "acp"}
	env := turn.Env.With("OPENCODE_DISABLE_AUTOUPDATE=1")
	if turn.ReadOnly {
		// Left to itself it writes and runs without asking.
		env = env.With(`OPENCODE_PERMISSION={"edit":"deny","bash":"deny","task":"deny"}`)
	}
	options := map[string]string{}
	if config.BaseURL != "" {
		options["baseURL"] = config.BaseURL
	}
	vendor, _, named := strings.Cut(config.Model, "/")
	if config.APIKey != "" && env.Get(strings.ToUpper(vendor)+"_API_KEY") == "" {
		options["apiKey"] = config.APIKey
	}
	switch {
	case len(options) == 0:
		return argv, env, nil
	case !named:
		return nil, nil, errors.New("opencode.base_url and opencode.api_key go to the model's provider; " +
			"name that with: belay config set model PROVIDER/MODEL")
	case env.Get(opencodeSettings) != "":
		return nil, nil, fmt.Errorf("opencode.base_url and opencode.api_key would replace your %s; unset one or the other", opencodeSettings)
	}
	return argv, env.With(fmt.Sprintf(`%s={"provider":{%s:{"options":%s}}}`, opencodeSettings, agent.Literal(vendor), agent.Literal(options))), nil
}

// OpencodeGateway finds the server and key of the model's provider, for a sandbox's proxy.
func OpencodeGateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	vendor, _, _ := strings.Cut(config.Model, "/")
	prefix := strings.ToUpper(vendor)
	key := cmp.Or(env.Get(prefix+"_API_KEY"), config.APIKey)
	var header http.Header
	var routes []agent.Route
	switch agent.Provider(vendor) {
	case agent.Anthropic:
		header = http.Header{"X-Api-Key": {key}}
		routes = agent.MessagesRoutes("")
	case agent.OpenAI:
		header = http.Header{"Authorization": {"Bearer " + key}}
		routes = agent.OpenAIRoutes()
	default:
		return agent.Gateway{}, fault.Usage.Errorf(
			"in a sandbox, opencode reaches only anthropic or openai; name such a model with: belay config set model anthropic/MODEL")
	}
	if key == "" {
		return agent.Gateway{}, fault.Usage.Errorf(
			"a sandbox cannot use opencode's own login; set %s_API_KEY or run: belay config set opencode.api_key KEY", prefix)
	}
	base := cmp.Or(config.BaseURL, env.Get(prefix+"_BASE_URL"), "https://api."+vendor+".com/v1")
	upstream, err := agent.ParseUpstream(base, "opencode.base_url or "+prefix+"_BASE_URL")
	return agent.Gateway{
		Upstream: upstream, Routes: routes, Program: string(agent.Opencode), Credentials: agent.Fixed(header),
		Inside: func(baseURL string) agent.Inside {
			inside := config.Portable()
			inside.BaseURL = baseURL
			env := []string{prefix + "_API_KEY=" + agent.Placeholder, "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1"}
			return agent.Inside{Config: inside, Env: env, Files: map[string]string{
				// Nobody reads a session's title, and opencode would download a package for plugins even if it has none.
				".config/opencode/opencode.json": `{"agent": {"title": {"disable": true}}}`,
				".config/opencode/.npmrc":        "offline=true\n",
			}}
		},
	}, err
}

// OpencodeSettings lists where opencode keeps its settings, its login and its conversations.
func OpencodeSettings(env proc.Env) (dirs, files []string) {
	for variable, inHome := range map[string]string{"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share", "XDG_STATE_HOME": ".local/state"} {
		dirs = append(dirs, filepath.Join(cmp.Or(env.Get(variable), filepath.Join(env.Get("HOME"), inHome)), "opencode"))
	}
	return dirs, nil
}
