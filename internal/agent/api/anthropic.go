package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/belay-run/belay/internal/agent"
)

// Anthropic is a model behind the Messages API.
type Anthropic struct{ Config agent.Config }

type anthropicRequest struct {
	Model     string             `json:"model"`
	MaxTokens int                `json:"max_tokens"`
	Tools     []anthropicTool    `json:"tools,omitempty"`
	Messages  []anthropicMessage `json:"messages"`
}

type anthropicTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"input_schema"`
}

// anthropicMessage keeps the model's own blocks as they came: thinking must go back unchanged.
type anthropicMessage struct {
	Role    string          `json:"role"`
	Content json.RawMessage `json:"content"`
}

type anthropicBlock struct {
	Type  string          `json:"type"`
	Text  string          `json:"text,omitempty"`
	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
	// Call and Result make a tool's result.
	Call   string `json:"tool_use_id,omitempty"`
	Result string `json:"content,omitempty"`
}

type anthropicResponse struct {
	Content json.RawMessage
	Stop    string `json:"stop_reason"`
	Usage   struct {
		Input   int64 `json:"input_tokens"`
		Read    int64 `json:"cache_read_input_tokens"`
		Written int64 `json:"cache_creation_input_tokens"`
		Output  int64 `json:"output_tokens"`
	}
}

// Check looks for a key.
func (a Anthropic) Check(context.Context) (string, error) {
	return checkKey(a.Config, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")
}

// Turn implements agent.Agent.
func (a Anthropic) Turn(ctx context.Context, turn agent.Turn) (agent.Reply, error) {
	base := strings.TrimSuffix(cmp.Or(a.Config.BaseURL, turn.Env.Get("ANTHROPIC_BASE_URL"), "https://api.anthropic.com"), "/")
	header := http.Header{"Anthropic-Version": {"2023-06-01"}, "X-Api-Key": {cmp.Or(turn.Env.Get("ANTHROPIC_API_KEY"), a.Config.APIKey)}}
	request := anthropicRequest{Model: a.Config.Model, MaxTokens: 16_000}
	for _, tool := range turn.Tools {
		request.Tools = append(request.Tools, anthropicTool{tool.Name, tool.Description, tool.Schema})
	}
	return converse(ctx, turn, request.Model, func(ctx context.Context, results []call) (said answer, err error) {
		var blocks []anthropicBlock
		for _, c := range results {
			blocks = append(blocks, anthropicBlock{Type: "tool_result", Call: c.id, Result: c.result})
		}
		if blocks == nil {
			blocks = []anthropicBlock{{Type: "text", Text: turn.Prompt}}
		}
		content, err := json.Marshal(blocks)
		if err != nil {
			return said, err
		}
		request.Messages = append(request.Messages, anthropicMessage{"user", content})
		response, err := post[anthropicResponse](ctx, strings.TrimSuffix(base, "/v1")+"/v1/messages", header, request)
		if err != nil {
			return said, err
		}
		request.Messages = append(request.Messages, anthropicMessage{"assistant", response.Content})
		return response.answer()
	})
}

func (r anthropicResponse) answer() (said answer, err error) {
	said.usage = agent.Usage{InputTokens: r.Usage.Input + r.Usage.Read + r.Usage.Written, CachedTokens: r.Usage.Read, OutputTokens: r.Usage.Output}
	said.stop = r.Stop
	var blocks []anthropicBlock
	err = json.Unmarshal(r.Content, &blocks)
	for _, block := range blocks {
		if said.text += block.Text; block.Type == "tool_use" {
			said.calls = append(said.calls, call{id: block.ID, tool: block.Name, input: block.Input})
		}
	}
	return said, err
}
