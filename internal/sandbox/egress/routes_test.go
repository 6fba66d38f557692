package egress_test

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/egress"
)

func TestTheKeyOpensOnlyInference(t *testing.T) {
	type requests = []string
	for _, c := range []struct {
		provider        agent.Provider
		model           string
		served, refused requests
	}{
		{
			agent.ClaudeCode, "", requests{"POST /v1/messages?beta=true", "POST /v1/messages/count_tokens", "GET /v1/models"},
			requests{"POST /v1/messages/batches", "GET /v1/messages", "GET /v1/files", "POST /api/oauth/claude_cli/create_api_key", "GET /v1/organizations/api_keys"},
		},
		{
			agent.Codex, "", requests{"POST /responses", "POST /responses/compact", "GET /models"},
			requests{"POST /files", "POST /batches", "GET /responses/r1", "GET /chat/completions", "POST /responses/../files", "POST /responses/%2e%2e%2Ffiles", "POST /responses/..;/files", "POST /responses/%252e%252e/files"},
		},
		{
			agent.Gemini, "", requests{"POST /v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse", "POST /v1/models/m:generateContent", "POST /v1beta/models/team/m:countTokens"},
			requests{"POST /upload/v1beta/files", "GET /v1beta/files", "POST /v1beta/models/m:batchGenerateContent", "POST /v1beta/models/../files/f:countTokens"},
		},
		{agent.Opencode, "anthropic/m", requests{"POST /messages"}, requests{"POST /messages/batches", "POST /files"}},
		{agent.Opencode, "openai/m", requests{"POST /responses", "POST /chat/completions"}, requests{"POST /files"}},
		{agent.Anthropic, "", requests{"POST /v1/messages"}, requests{"POST /v1/messages/batches"}},
		{agent.OpenAI, "", requests{"POST /chat/completions"}, requests{"POST /fine_tuning/jobs"}},
		{agent.Ollama, "", requests{"POST /api/chat", "POST /api/show"}, requests{"POST /api/pull", "POST /api/push", "POST /api/create"}},
	} {
		t.Run(string(c.provider), func(t *testing.T) {
			provider := serve(t)
			gateway, err := providers.Gateway(agent.Config{Provider: c.provider, Model: c.model, BaseURL: provider.URL + "/prefix", APIKey: key}, proc.Env{"HOME=" + t.TempDir()})
			must(t, err)
			in := start(t, &egress.Proxy{Gateway: gateway})
			for _, request := range c.served {
				method, target, _ := strings.Cut(request, " ")
				in.ask(method, target, 200, provider.address()+"/prefix"+target+" ")
			}
			for _, request := range c.refused {
				method, target, _ := strings.Cut(request, " ")
				in.ask(method, target, 403, "requests for a model")
			}
			if got := int(provider.asked.Load()); got != len(c.served) {
				t.Errorf("the provider got %d requests, want %d", got, len(c.served))
			}
		})
	}
}

func TestTheProviderGetsThePathThatWasJudged(t *testing.T) {
	provider := serve(t)
	in := start(t, &egress.Proxy{Gateway: gateway(t, provider.URL+"/prefix/")})
	for _, target := range []string{"/../v1/messages", "//v1/messages/", "/v1/files/a%2F..%2F..%2Fmessages"} {
		in.ask("POST", target, 200, provider.address()+"/prefix/v1/messages ")
	}
}
