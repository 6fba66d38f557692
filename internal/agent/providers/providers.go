// Package providers knows every kind of agent and what it can do.
package providers

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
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
	Program     string
	ReportsCost bool
	// Login is the command that renews its login.
	Login string
	New   func(agent.Config) agent.Agent
}

// All lists the providers, in the order that init prefers them.
func All() []Kind {
	return []Kind{
		{
			Name: agent.ClaudeCode, Program: claudecode.Program, ReportsCost: true, Login: "claude auth login",
			New: func(c agent.Config) agent.Agent { return claudecode.Agent{Config: c} },
		},
		{
			Name: agent.Codex, Program: codex.Program, Login: "codex login",
			New: func(c agent.Config) agent.Agent { return codex.Agent{Config: c} },
		},
		{Name: agent.Command, New: func(c agent.Config) agent.Agent { return command.Agent{Config: c} }},
	}
}

// Names lists the providers' names.
func Names() []string {
	var names []string
	for _, kind := range All() {
		names = append(names, string(kind.Name))
	}
	return names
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
	return Kind{}, fault.Usage.Errorf("unknown provider %q; use one of %s", name, strings.Join(Names(), ", "))
}

// New returns the agent that config describes.
func New(config agent.Config) (agent.Agent, error) {
	kind, err := Find(config.Provider)
	if err != nil {
		return nil, err
	}
	return kind.New(config), nil
}

// Installed lists the providers whose CLI is on PATH.
func Installed() []Kind {
	return slices.DeleteFunc(All(), func(k Kind) bool {
		_, err := proc.Find(k.Program)
		return k.Program == "" || err != nil
	})
}
