// Package providers knows every kind of agent and what it can do.
package providers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/acp"
	"github.com/belay-run/belay/internal/agent/api"
	"github.com/belay-run/belay/internal/agent/claudecode"
	"github.com/belay-run/belay/internal/agent/codex"
	"github.com/belay-run/belay/internal/agent/command"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// Kind describes a provider.
type Kind struct {
	Name agent.Provider
	// Program is the CLI that it drives, if any.
	Program     string
	ReportsCost bool
	// API says that belay itself talks to the model, and needs no program.
	API bool
	// Login is the command that renews its login.
	Login string
	New   func(agent.Config) agent.Agent
	// Settings, if set, lists what its program writes outside the workspace. The directories are made if they are missing, and the files are not.
	Settings func(proc.Env) (dirs, files []string)

	gateway func(agent.Config, proc.Env) (agent.Gateway, error)
}

// All lists the providers, in the order that init prefers them.
func All() []Kind {
	return []Kind{
		{
			Name: agent.ClaudeCode, Program: claudecode.Program, ReportsCost: true, Login: "claude auth login", gateway: claudecode.Gateway,
			New: func(c agent.Config) agent.Agent { return claudecode.Agent{Config: c} }, Settings: claudecode.Settings,
		},
		{
			Name: agent.Codex, Program: codex.Program, Login: "codex login", gateway: codex.Gateway,
			New: func(c agent.Config) agent.Agent { return codex.Agent{Config: c} }, Settings: codex.Settings,
		},
		{Name: agent.Gemini, Program: string(agent.Gemini), Login: "gemini", gateway: acp.GeminiGateway, New: overACP, Settings: acp.GeminiSettings},
		{
			Name: agent.Opencode, Program: string(agent.Opencode), ReportsCost: true, Login: "opencode auth login",
			gateway: acp.OpencodeGateway, New: overACP, Settings: acp.OpencodeSettings,
		},
		{Name: agent.ACP, Login: "belay config get command", gateway: noGateway, New: overACP},
		{Name: agent.Command, gateway: noGateway, New: func(c agent.Config) agent.Agent { return command.Agent{Config: c} }},
		{
			Name: agent.Anthropic, API: true, Login: "export ANTHROPIC_API_KEY=KEY", gateway: api.AnthropicGateway,
			New: func(c agent.Config) agent.Agent { return api.Anthropic{Config: c} },
		},
		{
			Name: agent.OpenAI, API: true, Login: "export OPENAI_API_KEY=KEY", gateway: api.OpenAIGateway,
			New: func(c agent.Config) agent.Agent { return api.OpenAI{Config: c} },
		},
		{
			Name: agent.Ollama, API: true, Login: "export OLLAMA_API_KEY=KEY", gateway: api.OllamaGateway,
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

// Version is the line that the agent's CLI prints for --version, or "" for a provider without a CLI.
func Version(ctx context.Context, config agent.Config, env proc.Env) (string, error) {
	kind, err := Find(config.Provider)
	if err != nil || kind.Program == "" {
		return "", err
	}
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	out, exit, err := agent.Ask(ctx, env, kind.Program, "--version")
	if err != nil {
		return "", fmt.Errorf("ask %s for its version: %w", kind.Program, err)
	}
	if exit.Code != 0 || strings.TrimSpace(out) == "" {
		return "", errors.New(exit.Crash(kind.Program + " --version").Message)
	}
	return text.Line(text.LastLine(out), 200), nil
}
