package claudecode

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
)

// clouds are the switches that make the CLI sign in to another service than the Messages API.
var clouds = []string{
	"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE",
	"CLAUDE_CODE_USE_ANTHROPIC_AWS", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
}

// preferences are the variables that shape requests and hold no secret.
var preferences = []string{
	"ANTHROPIC_DEFAULT_MODEL", "ANTHROPIC_DEFAULT_FABLE_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL",
	"ANTHROPIC_DEFAULT_HAIKU_MODEL", "ANTHROPIC_SMALL_FAST_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL", "CLAUDE_CODE_EFFORT_LEVEL",
	"ANTHROPIC_BETAS", "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "CLAUDE_CODE_MAX_OUTPUT_TOKENS", "MAX_THINKING_TOKENS",
	"CLAUDE_CODE_MAX_RETRIES", "API_TIMEOUT_MS",
}

// settings is the part of the user's settings.json that a sandbox needs.
type settings struct {
	Model     string             `json:"model"`
	Effort    string             `json:"effortLevel"`
	KeyHelper string             `json:"apiKeyHelper"`
	Env       map[string]setting `json:"env"`
}

// setting is a variable's value, which may be written as a number or a boolean.
type setting string

func (s *setting) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = setting(data)
	return nil
}

// inForce returns the user's settings, and the environment as the CLI has it, which lets those settings override it.
func inForce(config agent.Config, env proc.Env) (proc.Env, settings, error) {
	user, err := readJSON[settings](userFile(env, "settings.json"))
	env = Agent{config}.env(env)
	for name, value := range user.Env {
		env = env.With(name + "=" + string(value))
	}
	return env, user, err
}

// cloudOf returns the one of clouds that is switched on, or "".
func cloudOf(env proc.Env) string {
	for _, name := range clouds {
		if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(env.Get(name))) {
			return name
		}
	}
	return ""
}

// Gateway finds the server and login that a turn with env would use, for a sandbox's proxy.
func Gateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	env, user, err := inForce(config, env)
	if err != nil {
		return agent.Gateway{}, fault.Usage.Errorf("%w", err)
	}
	if name := cloudOf(env); name != "" {
		return agent.Gateway{}, fault.Usage.Errorf("a sandbox cannot sign in to a cloud's Claude; remove %s from the environment and from %s, then %s",
			name, userFile(env, "settings.json"), giveKey)
	}
	upstream, err := agent.ParseUpstream(cmp.Or(env.Get("ANTHROPIC_BASE_URL"), "https://api.anthropic.com"), "claudecode.base_url or ANTHROPIC_BASE_URL")
	if err != nil {
		return agent.Gateway{}, err
	}
	login, err := findCredential(env, user)
	if err != nil {
		return agent.Gateway{}, err
	}
	config.Model = cmp.Or(config.Model, env.Get("ANTHROPIC_MODEL"), user.Model)
	config.Effort = cmp.Or(config.Effort, user.Effort)
	inside := login.env.With("IS_SANDBOX=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1")
	for _, name := range preferences {
		if value := env.Get(name); value != "" {
			inside = inside.With(name + "=" + value)
		}
	}
	return agent.Gateway{
		Upstream: upstream, Routes: agent.MessagesRoutes("/v1"), Program: Program,
		Credentials: func() (http.Header, error) {
			header, err := login.header()
			if err == nil {
				maps.Copy(header, customHeaders(env))
			}
			return header, err
		},
		Inside: func(baseURL string) agent.Inside {
			return agent.Inside{Config: config.Portable(), Env: inside.With("ANTHROPIC_BASE_URL=" + baseURL), Files: maps.Clone(login.files)}
		},
	}, nil
}

// customHeaders parses ANTHROPIC_CUSTOM_HEADERS. They stay outside the sandbox, since they often hold a key.
func customHeaders(env proc.Env) http.Header {
	header := http.Header{}
	for line := range strings.Lines(env.Get("ANTHROPIC_CUSTOM_HEADERS")) {
		if name, value, ok := strings.Cut(line, ":"); ok {
			header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return header
}
