package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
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
	// Call and Result are set in a tool_result block.
	Call   string `json:"tool_use_id,omitempty"`
	Result string `json:"content,omitempty"`
	// Cache asks the provider to cache the conversation up to this block.
	Cache json.RawMessage `json:"cache_control,omitempty"`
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

// maxAnswer is the most tokens of one answer, thinking included. Every current model can write that many.
const maxAnswer = 32_000

var anthropicAccess = access{"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"}

// Check looks for a key.
func (a Anthropic) Check(context.Context) (string, error) {
	return anthropicAccess.check(a.Config, proc.Environ())
}

func (a Anthropic) endpoint(env proc.Env) (base string, header http.Header) {
	base = strings.TrimSuffix(cmp.Or(anthropicAccess.server(a.Config, env), "https://api.anthropic.com"), "/")
	return strings.TrimSuffix(base, "/v1"), http.Header{"Anthropic-Version": {"2023-06-01"}, "X-Api-Key": {anthropicAccess.key(a.Config, env)}}
}

// AnthropicPayer names the key that a turn with env would use.
func AnthropicPayer(config agent.Config, env proc.Env) agent.Payer {
	return anthropicAccess.payer(config, env)
}

// AnthropicGateway finds the server and key that a turn with env would use, for a sandbox's proxy.
func AnthropicGateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	if _, err := anthropicAccess.check(config, env); err != nil {
		return agent.Gateway{}, fault.Usage.Errorf("%w", err)
	}
	base, header := Anthropic{config}.endpoint(env)
	return anthropicAccess.gateway(config, base, "", header, "POST /v1/messages")
}

// Turn implements agent.Agent.
func (a Anthropic) Turn(ctx context.Context, turn agent.Turn) (agent.Reply, error) {
	base, header := a.endpoint(turn.Env)
	ask := func(ctx context.Context, said history, tools []agent.Tool) (_ answer, err error) {
		request := anthropicRequest{Model: a.Config.Model, MaxTokens: maxAnswer}
		for _, tool := range tools {
			request.Tools = append(request.Tools, anthropicTool{tool.Name, tool.Description, tool.Schema})
		}
		if request.Messages, err = anthropicMessages(said, isCoding(turn)); err != nil {
			return answer{}, err
		}
		response, err := post[anthropicResponse](ctx, base+"/v1/messages", header, request)
		if err != nil {
			return answer{}, err
		}
		return response.answer()
	}
	return model{a.Config.Model, anthropicAccess.keyVariable, a.Config.APIKey, usualRoom, ask}.takeTurn(ctx, turn)
}

// anthropicContent returns the model's message as it arrived. One that is masked or detached is rebuilt, without its thinking blocks.
func anthropicContent(e entry) (json.RawMessage, error) {
	if e.Blocks != nil && !e.Detached {
		return e.Blocks, nil
	}
	var blocks []anthropicBlock
	if e.Text != "" {
		blocks = append(blocks, anthropicBlock{Type: "text", Text: e.Text})
	}
	for _, c := range e.Calls {
		blocks = append(blocks, anthropicBlock{Type: "tool_use", ID: c.ID, Name: c.Tool, Input: json.RawMessage(c.Input)})
	}
	return json.Marshal(blocks)
}

func anthropicMessages(said history, cache bool) (messages []anthropicMessage, err error) {
	for i, e := range said {
		var blocks []anthropicBlock
		if e.fromModel() {
			content, err := anthropicContent(e)
			if err != nil {
				return nil, err
			}
			messages = append(messages, anthropicMessage{"assistant", content})
		} else {
			blocks = append(blocks, anthropicBlock{Type: "text", Text: e.Prompt})
		}
		for _, c := range e.Calls {
			blocks = append(blocks, anthropicBlock{Type: "tool_result", Call: c.ID, Result: c.result()})
		}
		if len(blocks) == 0 {
			continue
		}
		if cache && i == len(said)-1 {
			blocks[len(blocks)-1].Cache = json.RawMessage(`{"type":"ephemeral"}`)
		}
		content, err := json.Marshal(blocks)
		if err != nil {
			return nil, err
		}
		messages = append(messages, anthropicMessage{"user", content})
	}
	return messages, nil
}

func (r anthropicResponse) answer() (answer, error) {
	usage := agent.Usage{InputTokens: r.Usage.Input + r.Usage.Read + r.Usage.Written, CachedTokens: r.Usage.Read, OutputTokens: r.Usage.Output}
	said := answer{entry: entry{Blocks: r.Content}, usage: usage, stop: r.Stop}
	var blocks []anthropicBlock
	err := json.Unmarshal(r.Content, &blocks)
	for _, block := range blocks {
		said.Text += block.Text
		if block.Type == "tool_use" {
			said.Calls = append(said.Calls, call{ID: block.ID, Tool: block.Name, Input: string(block.Input)})
		}
	}
	return said, err
}
