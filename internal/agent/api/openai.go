package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/belay-run/belay/internal/agent"
)

// OpenAI is a model behind the Chat Completions API, which many other servers speak too.
type OpenAI struct{ Config agent.Config }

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

// chatMessage serves Ollama too, whose arguments are an object and not a string.
type chatMessage[Arguments any] struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Calls   []struct {
		ID       string `json:"id,omitempty"`
		Type     string `json:"type,omitempty"`
		Function struct {
			Name      string    `json:"name"`
			Arguments Arguments `json:"arguments"`
		} `json:"function"`
	} `json:"tool_calls,omitempty"`
	Call string `json:"tool_call_id,omitempty"`
}

func newChat[Arguments any](model string, turn agent.Turn) *chatRequest[Arguments] {
	request := &chatRequest[Arguments]{Model: model, Messages: []chatMessage[Arguments]{{Role: "user", Content: turn.Prompt}}}
	for _, tool := range turn.Tools {
		request.Tools = append(request.Tools, chatTool{"function", chatFunction{tool.Name, tool.Description, tool.Schema}})
	}
	return request
}

func (r *chatRequest[Arguments]) addResults(results []call) {
	for _, c := range results {
		r.Messages = append(r.Messages, chatMessage[Arguments]{Role: "tool", Content: c.result, Call: c.id})
	}
}

func addAnswer[Arguments string | json.RawMessage](r *chatRequest[Arguments], m chatMessage[Arguments], stop string, usage agent.Usage) answer {
	r.Messages = append(r.Messages, m)
	said := answer{text: m.Content, usage: usage, stop: stop}
	for _, c := range m.Calls {
		said.calls = append(said.calls, call{id: c.ID, tool: c.Function.Name, input: json.RawMessage(c.Function.Arguments)})
	}
	return said
}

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

// Check looks for a key.
func (a OpenAI) Check(context.Context) (string, error) {
	return checkKey(a.Config, "OPENAI_API_KEY", "OPENAI_BASE_URL")
}

// Turn implements agent.Agent.
func (a OpenAI) Turn(ctx context.Context, turn agent.Turn) (agent.Reply, error) {
	base := strings.TrimSuffix(cmp.Or(a.Config.BaseURL, turn.Env.Get("OPENAI_BASE_URL"), "https://api.openai.com"), "/")
	if strings.Count(base, "/") == 2 {
		base += "/v1"
	}
	header := http.Header{}
	if key := cmp.Or(turn.Env.Get("OPENAI_API_KEY"), a.Config.APIKey); key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	request := newChat[string](a.Config.Model, turn)
	return converse(ctx, turn, request.Model, func(ctx context.Context, results []call) (answer, error) {
		request.addResults(results)
		response, err := post[chatResponse](ctx, base+"/chat/completions", header, request)
		if err != nil || len(response.Choices) == 0 {
			return answer{}, cmp.Or(err, errors.New("the server's answer holds no message"))
		}
		choice, used := response.Choices[0], response.Usage
		return addAnswer(request, choice.Message, choice.Stop, agent.Usage{InputTokens: used.Input, CachedTokens: used.Details.Cached, OutputTokens: used.Output}), nil
	})
}
