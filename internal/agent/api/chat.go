package api

import (
	"cmp"
	"encoding/json"

	"github.com/belay-run/belay/internal/agent"
)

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
