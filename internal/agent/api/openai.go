package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
)

// OpenAI is a model behind the Chat Completions API, which many other servers speak too.
type OpenAI struct{ Config agent.Config }

type chatResponse struct {
	Choices []struct {
		Message chatMessage[string]
		Stop    string `json:"finish_reason"`
	}
	Usage struct {
		Input   int64 `json:"prompt_tokens"`
		Output  int64 `json:"completion_tokens"`
		Details struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
}

func (r chatResponse) answer() (answer, error) {
	if len(r.Choices) == 0 {
		return answer{}, errors.New("the server's answer holds no message")
	}
	used := agent.Usage{InputTokens: r.Usage.Input, CachedTokens: r.Usage.Details.Cached, OutputTokens: r.Usage.Output}
	return chatAnswer(r.Choices[0].Message, r.Choices[0].Stop, used), nil
}

var openAIAccess = access{"OPENAI_API_KEY", "OPENAI_BASE_URL"}

const completions = "/chat/completions"

// Check looks for a key.
func (a OpenAI) Check(context.Context) (string, error) {
	return openAIAccess.check(a.Config, proc.Environ())
}

// endpoint returns the base URL and the headers. The user may have given a bare host, a base URL or the full address.
func (a OpenAI) endpoint(env proc.Env) (base string, header http.Header) {
	base = strings.TrimSuffix(cmp.Or(openAIAccess.server(a.Config, env), "https://api.openai.com"), "/")
	if strings.Count(base, "/") == 2 {
		base += "/v1"
	}
	return strings.TrimSuffix(base, completions), bearer(openAIAccess.key(a.Config, env))
}

// OpenAIGateway finds the server and key that a turn with env would use, for a sandbox's proxy.
func OpenAIGateway(config agent.Config, env proc.Env) (agent.Gateway, error) {
	if _, err := openAIAccess.check(config, env); err != nil {
		return agent.Gateway{}, fault.Usage.Errorf("%w", err)
	}
	base, header := OpenAI{config}.endpoint(env)
	return openAIAccess.gateway(config, base, completions, header, "POST "+completions)
}

// Turn implements agent.Agent.
func (a OpenAI) Turn(ctx context.Context, turn agent.Turn) (agent.Reply, error) {
	base, header := a.endpoint(turn.Env)
	ask := func(ctx context.Context, said history, tools []agent.Tool) (answer, error) {
		response, err := post[chatResponse](ctx, base+completions, header, newChat[string](a.Config.Model, said, tools))
		if err != nil {
			return answer{}, err
		}
		return response.answer()
	}
	return model{a.Config.Model, openAIAccess.keyVariable, a.Config.APIKey, usualRoom, ask}.takeTurn(ctx, turn)
}

type chatRequest[Arguments any] struct {
	Model    string                   `json:"model"`
	Messages []chatMessage[Arguments] `json:"messages"`
	Tools    []chatTool               `json:"tools,omitempty"`
}

type chatTool struct {
	Type     string       `json:"type"`
	Function chatFunction `json:"function"`
}

type chatFunction struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"parameters"`
}

// chatMessage is a message in OpenAI's and Ollama's chat APIs. A call's Arguments are a string in the first, and an object in the second.
type chatMessage[Arguments any] struct {
	Role    string                `json:"role"`
	Content string                `json:"content"`
	Calls   []chatCall[Arguments] `json:"tool_calls,omitempty"`
	Call    string                `json:"tool_call_id,omitempty"`
}

type chatCall[Arguments any] struct {
	ID       string `json:"id,omitempty"`
	Type     string `json:"type,omitempty"`
	Function struct {
		Name      string    `json:"name"`
		Arguments Arguments `json:"arguments"`
	} `json:"function"`
}

func newChat[Arguments string | json.RawMessage](model string, said history, tools []agent.Tool) *chatRequest[Arguments] {
	request := &chatRequest[Arguments]{Model: model}
	for _, tool := range tools {
		request.Tools = append(request.Tools, chatTool{"function", chatFunction{tool.Name, tool.Description, tool.Schema}})
	}
	for _, e := range said {
		messages := []chatMessage[Arguments]{{Role: "user", Content: e.Prompt}}
		if e.fromModel() {
			messages[0].Role, messages[0].Content = "assistant", e.Text
		}
		for _, c := range e.Calls {
			made := chatCall[Arguments]{ID: c.ID, Type: "function"}
			made.Function.Name, made.Function.Arguments = c.Tool, Arguments(cmp.Or(c.Input, "{}"))
			messages[0].Calls = append(messages[0].Calls, made)
			messages = append(messages, chatMessage[Arguments]{Role: "tool", Content: c.result(), Call: c.ID})
		}
		request.Messages = append(request.Messages, messages...)
	}
	return request
}

func chatAnswer[Arguments string | json.RawMessage](m chatMessage[Arguments], stop string, usage agent.Usage) answer {
	said := answer{entry: entry{Text: m.Content}, usage: usage, stop: stop}
	for _, c := range m.Calls {
		said.Calls = append(said.Calls, call{ID: c.ID, Tool: c.Function.Name, Input: string(c.Function.Arguments)})
	}
	return said
}
