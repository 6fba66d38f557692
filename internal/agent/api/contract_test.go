package api_test

import (
	"os"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/testkit/modelserver"
)

var keyVariables = map[agent.Provider]string{agent.Anthropic: "ANTHROPIC_API_KEY", agent.OpenAI: "OPENAI_API_KEY", agent.Ollama: "OLLAMA_API_KEY"}

func subject(provider agent.Provider, model string) agenttest.Subject {
	served := agenttest.Served(func(t *testing.T, modelURL string) (agent.Agent, proc.Env) {
		a, err := providers.New(agent.Config{Provider: provider, Model: model, BaseURL: modelURL})
		if err != nil {
			t.Fatal(err)
		}
		return a, proc.Env{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), keyVariables[provider] + "=dummy-key"}
	})
	return agenttest.Subject{
		HasModel: true, InProcess: true, ErrorHeaders: map[string]string{"Retry-After": "0"},
		Script: func(t *testing.T, script []modelserver.Step) agenttest.Scripted {
			scripted := served(t, script)
			scripted.Server.SetContextLength(1 << 20)
			return scripted
		},
	}
}

func each(t *testing.T, test func(*testing.T, agenttest.Subject)) {
	for model, provider := range map[string]agent.Provider{"claude-opus-5-5": agent.Anthropic, "gpt-6": agent.OpenAI, "deepseek-v4-pro": agent.OpenAI, "qwen3": agent.Ollama} {
		t.Run(model, func(t *testing.T) { test(t, subject(provider, model)) })
	}
}

func TestContract(t *testing.T) { each(t, agenttest.Run) }
