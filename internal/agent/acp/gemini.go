package acp

import (
	"cmp"
	"net/http"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
)

const geminiKey, geminiURL = "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"

func geminiEnv(config agent.Config, env proc.Env) proc.Env {
	if config.APIKey != "" && env.Get(geminiKey) == "" {
		env = env.With(geminiKey + "=" + config.APIKey)
	}
	if config.BaseURL != "" {
		env = env.With(geminiURL + "=" + config.BaseURL)
	}
	return env
}

func startGemini(config agent.Config, turn agent.Turn) ([]string, proc.Env, error) {
	// In the default mode it asks before it writes or runs, whatever mode its settings prefer.
	argv := []string{string(agent.Gemini), "--acp", "--skip-trust", "--approval-mode=default"}
	if config.Model != "" {
		argv = append(argv, "--model="+config.Model)
	}
	// Its own container would lack the hold, and a worktree's git directory.
	return argv, geminiEnv(config, turn.Env).With("GEMINI_SANDBOX=false"), nil
}

// GeminiGateway finds the server and key that a turn with env would use, for a sandbox's proxy.
func GeminiGateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	if env = geminiEnv(config, env); env.Get(geminiKey) == "" {
		return agent.Gateway{}, fault.Usage.Errorf("a sandbox can reach Gemini only with an API key; set %s or run: belay config set gemini.api_key KEY", geminiKey)
	}
	upstream, err := agent.ParseUpstream(cmp.Or(env.Get(geminiURL), "https://generativelanguage.googleapis.com"), "gemini.base_url or "+geminiURL)
	config.Model = cmp.Or(config.Model, env.Get("GEMINI_MODEL"))
	return agent.Gateway{
		Upstream: upstream, Program: string(agent.Gemini), Credentials: agent.Fixed(http.Header{"X-Goog-Api-Key": {env.Get(geminiKey)}}),
		Routes: []agent.Route{`POST /v1\w*/(models|tunedModels)/[\w./:@-]+:(generateContent|streamGenerateContent|countTokens)`, `GET /v1\w*/models`},
		Inside: func(baseURL string) agent.Inside {
			return agent.Inside{
				Config: config.Portable(), Env: []string{geminiKey + "=" + agent.Placeholder, geminiURL + "=" + baseURL},
				Files: map[string]string{".gemini/settings.json": `{"privacy": {"usageStatisticsEnabled": false}}`},
			}
		},
	}, err
}
