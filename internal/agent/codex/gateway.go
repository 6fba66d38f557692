package codex

import (
	"cmp"
	"net/http"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
)

const (
	openAIURL  = "https://api.openai.com/v1"
	chatGPTURL = "https://chatgpt.com/backend-api/codex"
	giveKey    = "set " + keyVariable + " or run: belay config set codex.api_key KEY"
)

// insideConfig is the start of config.toml in a sandbox. It defines a provider, since the built-in one would try a WebSocket first.
const insideConfig = `model_provider = "belay"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.belay]
wire_api = "responses"
`

// Gateway finds the server and key that a turn with env would use, for a sandbox's proxy.
func Gateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	env = Agent{config}.env(env)
	user, err := readUserConfig(env)
	if err != nil {
		return agent.Gateway{}, fault.Usage.Errorf("%w", err)
	}
	provider, setting, err := chooseProvider(config, user, env)
	if err != nil {
		return agent.Gateway{}, err
	}
	upstream, err := agent.ParseUpstream(cmp.Or(provider.BaseURL, openAIURL), setting)
	if err != nil {
		return agent.Gateway{}, err
	}
	query := upstream.Query()
	for name, value := range provider.Query {
		query.Set(name, value)
	}
	upstream.RawQuery = query.Encode()
	if _, err := provider.credentials(env); err != nil {
		return agent.Gateway{}, err
	}
	config.Model, config.Effort = cmp.Or(config.Model, user.Model), cmp.Or(config.Effort, user.Effort)
	return agent.Gateway{
		Upstream: upstream, Routes: agent.OpenAIRoutes(), Program: Program,
		Credentials: func() (http.Header, error) { return provider.credentials(env) },
		Inside: func(baseURL string) agent.Inside {
			basics := provider.providerBasics
			basics.Name, basics.BaseURL, basics.EnvKey = cmp.Or(basics.Name, "belay"), baseURL, keyVariable
			table, _ := toml.Marshal(basics) // Strings and numbers always encode.
			return agent.Inside{
				Config: config.Portable(),
				Env:    []string{keyVariable + "=" + agent.Placeholder},
				Files:  map[string]string{".codex/config.toml": insideConfig + string(table)},
			}
		},
	}, nil
}

// chooseProvider returns the provider that Codex would use, and the name of the setting that its URL comes from.
func chooseProvider(config agent.Config, user userConfig, env proc.Env) (p modelProvider, setting string, err error) {
	path := userFile(env, "config.toml")
	switch {
	case config.BaseURL != "":
		p.BaseURL, p.Token = config.BaseURL, env.Get(keyVariable)
		return p, "codex.base_url", nil
	case user.Provider == "" || user.Provider == "openai":
		p.BaseURL, p.UsesLogin = user.OpenAIURL, true
		if stored, err := readLogin(env); err == nil && stored.isChatGPT() {
			p.BaseURL = cmp.Or(p.BaseURL, chatGPTURL)
		} else if err == nil && stored.Key == "" {
			// Codex itself ignores these two variables. They are used together, so that the key goes only to its own server.
			p.BaseURL, p.Token = cmp.Or(p.BaseURL, env.Get("OPENAI_BASE_URL")), env.Get("OPENAI_API_KEY")
		}
		return p, "OPENAI_BASE_URL, or openai_base_url in " + path, nil
	}
	p = user.Providers[user.Provider]
	if p.BaseURL == "" || p.Auth != nil || p.AWS != nil {
		return p, "", fault.Usage.Errorf("a sandbox cannot use codex's provider %s, which has no base_url or makes its own credentials; "+
			"give it base_url and env_key in %s, or run: belay config set codex.base_url URL", user.Provider, path)
	}
	return p, "the base_url of " + user.Provider + " in " + path, nil
}

// credentials returns the headers for a request. There may be none, since a custom provider need not have a key.
func (p modelProvider) credentials(env proc.Env) (header http.Header, err error) {
	key := p.Token
	header = http.Header{}
	switch {
	case p.EnvKey != "":
		if key = env.Get(p.EnvKey); key == "" {
			return nil, fault.Usage.Errorf("codex's provider has no key; set %s", p.EnvKey)
		}
	case key == "" && p.UsesLogin:
		if header, err = loginHeader(env); err != nil {
			return nil, err
		}
	}
	for name, value := range p.Headers {
		header.Set(name, value)
	}
	for name, variable := range p.EnvHeaders {
		if value := env.Get(variable); value != "" {
			header.Set(name, value)
		}
	}
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	return header, nil
}
