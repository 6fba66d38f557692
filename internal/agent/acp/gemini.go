package acp

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

const geminiKey, geminiURL = "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"

func startGemini(config agent.Config, turn agent.Turn) ([]string, proc.Env, error) {
	// In the default mode it asks before it writes or runs, whatever mode its settings prefer.
	argv := []string{string(agent.Gemini), "--acp", "--skip-trust", "--approval-mode=default"}
	if config.Model != "" {
		argv = append(argv, "--model="+config.Model)
	}
	// Gemini's own sandbox would hide the push hold and a worktree's git directory from the agent.
	return argv, config.AddTo(turn.Env, geminiKey, geminiURL).With("GEMINI_SANDBOX=false"), nil
}

// GeminiGateway finds the server and key that a turn with env would use, for a sandbox's proxy.
func GeminiGateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	env = config.AddTo(env, geminiKey, geminiURL)
	if env.Get(geminiKey) == "" {
		return agent.Gateway{}, fault.Usage.Errorf(
			"a sandbox can reach Gemini only with an API key; set %s or run: belay config set gemini.api_key KEY", geminiKey)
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

// pin writes a bash wrapper into dir and puts it first on PATH. The wrapper restores the pinned variables, because
// Gemini CLI overwrites GIT_CONFIG_SYSTEM, and under GitHub Actions drops most others. Every ACP agent gets it,
// since any command may start Gemini CLI. It acts only where GEMINI_CLI is set, as that CLI does for its commands.
func pin(dir string, turn agent.Turn) (proc.Env, error) {
	bash, err := proc.Find("bash")
	if err != nil {
		return turn.Env, nil //nolint:nilerr // Without bash the CLI can run no command.
	}
	exports := []string{text.ShellWord("PATH=" + turn.Env.Get("PATH"))}
	for name, value := range turn.Env.Map() {
		if _, pinned := turn.Pinned.Map()[name]; pinned || strings.HasPrefix(name, "BELAY_") {
			exports = append(exports, text.ShellWord(name+"="+value))
		}
	}
	script := fmt.Sprintf("#!/bin/sh\n[ -z \"$GEMINI_CLI\" ] || export %s\nexec %s \"$@\"\n", strings.Join(exports, " "), text.ShellWord(bash))
	path := filepath.Join(dir, "bash")
	if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
		return nil, err
	}
	if _, err := proc.Find(path); err != nil || strings.ContainsRune(dir, os.PathListSeparator) {
		return nil, fmt.Errorf("a program in %s cannot be run from PATH; set TMPDIR to another directory", text.Path(dir))
	}
	return turn.Env.Without("GEMINI_CLI").With("PATH=" + dir + string(os.PathListSeparator) + turn.Env.Get("PATH")), nil
}

// GeminiSettings lists where Gemini CLI keeps its settings, its login and its conversations.
func GeminiSettings(env proc.Env) (dirs, files []string) {
	return []string{filepath.Join(cmp.Or(env.Get("GEMINI_CLI_HOME"), env.Get("HOME")), ".gemini")}, nil
}

// GeminiPayer goes by the login that the user has chosen in the CLI. A key in the environment does not override that.
func GeminiPayer(config agent.Config, env proc.Env) agent.Payer {
	settings, _ := os.ReadFile(filepath.Join(cmp.Or(env.Get("GEMINI_CLI_HOME"), env.Get("HOME")), ".gemini", "settings.json")) // Without them the key decides.
	switch chosen := gjson.GetBytes(settings, "security.auth.selectedType").String(); {
	case chosen == "oauth-personal":
		return agent.Payer{Name: "your Google login"}
	case chosen == "vertex-ai":
		return agent.Payer{Name: "your cloud account"}
	case env.Get("GEMINI_API_KEY") != "":
		return agent.ByKey("GEMINI_API_KEY", "")
	case config.APIKey != "":
		return agent.Payer{Name: "the API key in gemini.api_key"}
	}
	return agent.Payer{}
}
