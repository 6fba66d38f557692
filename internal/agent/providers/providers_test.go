package providers_test

import (
	"slices"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
)

func TestOnlyAPIProvidersUseNoProgram(t *testing.T) {
	for provider, want := range map[agent.Provider]bool{
		agent.ClaudeCode: true, agent.Codex: true, agent.Command: true, "unknown": true, agent.ACP: true, agent.Gemini: true,
		agent.Anthropic: false, agent.OpenAI: false, agent.Ollama: false,
	} {
		if got := providers.UsesProgram(provider); got != want {
			t.Errorf("UsesProgram(%s) = %t", provider, got)
		}
	}
}

func TestEveryProviderHasAnImplementation(t *testing.T) {
	var implemented []agent.Provider
	for _, kind := range providers.All() {
		implemented = append(implemented, kind.Name)
	}
	if !slices.Equal(implemented, agent.Providers()) {
		t.Errorf("implemented are %v, and named %v", implemented, agent.Providers())
	}
}
