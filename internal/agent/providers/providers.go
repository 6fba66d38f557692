// Package providers knows every kind of agent and what it can do.
package providers

import (
	"net/http"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/acp"
	"github.com/belay-run/belay/internal/agent/api"
	"github.com/belay-run/belay/internal/agent/claudecode"
	"github.com/belay-run/belay/internal/agent/codex"
	"github.com/belay-run/belay/internal/agent/command"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
)

// Kind describes a provider.
type Kind struct {
	Name agent.Provider
	// Program is the CLI that it drives, if any.
	Program string
	// LeastVersion is the oldest one that belay works with, and Update the command that installs the newest.
	LeastVersion, Update string
	ReportsCost          bool
	// CountsTokens says that it reports every token of a turn.
	CountsTokens bool
	// API says that belay itself talks to the model, and needs no program.
	API bool
	// Login is the command that renews its login.
	Login string
	New   func(agent.Config) agent.Agent
	// Settings, if set, lists what its program writes outside the workspace. The directories are made if they are missing, and the files are not.
	Settings func(proc.Env) (dirs, files []string)

	gateway func(agent.Config, proc.Env) (agent.Gateway, error)
	payer   func(agent.Config, proc.Env) agent.Payer
}

// All lists the providers, in the order that init prefers them.
func All() []Kind {
	return []Kind{
		{
			Name: agent.ClaudeCode, Program: claudecode.Program, ReportsCost: true, Login: "claude auth login", gateway: claudecode.Gateway,
			New: func(c agent.Config) agent.Agent { return claudecode.Agent{Config: c} }, Settings: claudecode.Settings,
			LeastVersion: claudecode.LeastVersion, Update: "claude update", CountsTokens: true, payer: claudecode.Payer,
		},
		{
			Name: agent.Codex, Program: codex.Program, Login: "codex login", gateway: codex.Gateway,
			New: func(c agent.Config) agent.Agent { return codex.Agent{Config: c} }, Settings: codex.Settings,
			LeastVersion: codex.LeastVersion, Update: "npm install -g @openai/codex", CountsTokens: true, payer: codex.Payer,
		},
		{
			Name: agent.Gemini, Program: string(agent.Gemini), Login: "gemini", gateway: acp.GeminiGateway, New: overACP, Settings: acp.GeminiSettings,
			LeastVersion: "0.72.0", Update: "npm install -g @google/gemini-cli", CountsTokens: true, payer: acp.GeminiPayer,
		},
		{
			Name: agent.Opencode, Program: string(agent.Opencode), ReportsCost: true, Login: "opencode auth login",
			gateway: acp.OpencodeGateway, New: overACP, Settings: acp.OpencodeSettings,
			LeastVersion: "1.19.5", Update: "opencode upgrade",
		},
		{Name: agent.ACP, Login: "belay config get command", gateway: noGateway, New: overACP},
		{Name: agent.Command, gateway: noGateway, New: func(c agent.Config) agent.Agent { return command.Agent{Config: c} }},
		{
			Name: agent.Anthropic, API: true, Login: "export ANTHROPIC_API_KEY=KEY", gateway: api.AnthropicGateway, CountsTokens: true, payer: api.AnthropicPayer,
			New: func(c agent.Config) agent.Agent { return api.Anthropic{Config: c} },
		},
		{
			Name: agent.OpenAI, API: true, Login: "export OPENAI_API_KEY=KEY", gateway: api.OpenAIGateway, CountsTokens: true, payer: api.OpenAIPayer,
			New: func(c agent.Config) agent.Agent { return api.OpenAI{Config: c} },
		},
		{
			Name: agent.Ollama, API: true, Login: "export OLLAMA_API_KEY=KEY", gateway: api.OllamaGateway, CountsTokens: true, payer: api.OllamaPayer,
			New: func(c agent.Config) agent.Agent { return api.Ollama{Config: c} },
		},
	}
}

func overACP(c agent.Config) agent.Agent { return acp.Agent{Config: c} }

// OwnSandbox returns the settings file that has an agent sandbox its own shell when it codes in dir, or "" if none does.
// belay switches off the sandboxes of the other agents.
func OwnSandbox(name agent.Provider, env proc.Env, dir string) string {
	if name != agent.ClaudeCode {
		return ""
	}
	return claudecode.OwnSandbox(env, dir)
}

// CheckReviewer refuses a provider that cannot review.
func CheckReviewer(name agent.Provider) error {
	if name.CodesOnly() {
		return fault.Usage.Errorf("%w", acp.CannotReview(name))
	}
	return nil
}

// Find returns the provider called name.
func Find(name agent.Provider) (Kind, error) {
	all := All()
	if i := slices.IndexFunc(all, func(k Kind) bool { return k.Name == name }); i >= 0 {
		return all[i], nil
	}
	if name == "" {
		return Kind{}, fault.Usage.Errorf("no agent is chosen; install claude or codex, then run: belay init")
	}
	return Kind{}, fault.Usage.Errorf("unknown provider %q; use one of %s", name, strings.Join(agent.Names(), ", "))
}

// New returns the agent that config describes.
func New(config agent.Config) (agent.Agent, error) {
	kind, err := Find(config.Provider)
	if err != nil {
		return nil, err
	}
	return kind.New(config), nil
}

// UsesProgram reports whether a review or a replay by the provider starts a process. It is true for an unknown provider.
func UsesProgram(name agent.Provider) bool {
	kind, err := Find(name)
	return err != nil || !kind.API
}

// Installed lists the providers whose CLI is on PATH.
func Installed() []Kind {
	return slices.DeleteFunc(All(), func(k Kind) bool {
		_, err := proc.Find(k.Program)
		return k.Program == "" || err != nil
	})
}

// Gateway says how config's agent reaches its provider from a sandbox. env is the
// coordinator's environment. A login that cannot be proxied is an error that names the fix.
func Gateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	kind, err := Find(config.Provider)
	if err != nil {
		return agent.Gateway{}, err
	}
	return kind.gateway(config, env)
}

// noGateway serves an agent whose provider belay does not know.
func noGateway(config agent.Config, _ proc.Env) (agent.Gateway, error) {
	return agent.Gateway{
		Credentials: agent.Fixed(http.Header{}),
		Inside:      func(string) agent.Inside { return agent.Inside{Config: config.Portable()} },
	}, nil
}

// PayerOf says who pays for the turns of config's agent, as far as its settings and env tell.
func PayerOf(config agent.Config, env proc.Env) agent.Payer {
	kind, err := Find(config.Provider)
	if err != nil || kind.payer == nil {
		return agent.Payer{}
	}
	return kind.payer(config, env)
}
