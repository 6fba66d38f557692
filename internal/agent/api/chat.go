package api

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/belay-run/belay/internal/agent"
)

// chatRequest is a request in Chat Completions, or in Ollama's API of the same shape.
type chatRequest struct {
	Model    string            `json:"model"`
	Messages []json.RawMessage `json:"messages"`
	Tools    []chatTool        `json:"tools,omitempty"`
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
	Thought string                `json:"reasoning_content,omitempty"`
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

func newChat[Arguments string | json.RawMessage](model string, said history, tools []agent.Tool) (*chatRequest, error) {
	request := &chatRequest{Model: model}
	for _, tool := range tools {
		request.Tools = append(request.Tools, chatTool{"function", chatFunction{tool.Name, tool.Description, tool.Schema}})
	}
	for _, e := range said {
		for i, message := range chatMessages[Arguments](e) {
			encoded, err := json.Marshal(message)
			if err != nil {
				return nil, err
			}
			if i == 0 && bytes.HasPrefix(e.Blocks, []byte("{")) {
				encoded = e.Blocks
			}
			request.Messages = append(request.Messages, encoded)
		}
	}
	return request, nil
}

// chatMessages rebuilds an entry: its own message, and one for each result.
func chatMessages[Arguments string | json.RawMessage](e entry) []chatMessage[Arguments] {
	if !e.fromModel() {
		return []chatMessage[Arguments]{{Role: "user", Content: e.Prompt}}
	}
	messages := []chatMessage[Arguments]{{Role: "assistant", Content: e.Text, Thought: e.Thought}}
	for _, c := range e.Calls {
		made := chatCall[Arguments]{ID: c.ID, Type: "function"}
		made.Function.Name, made.Function.Arguments = c.Tool, Arguments(cmp.Or(c.Input, "{}"))
		messages[0].Calls = append(messages[0].Calls, made)
		messages = append(messages, chatMessage[Arguments]{Role: "tool", Content: c.result(), Call: c.ID})
	}
	return messages
}

func chatAnswer[Arguments string | json.RawMessage](message json.RawMessage, stop string, usage agent.Usage) (answer, error) {
	var m chatMessage[Arguments]
	err := json.Unmarshal(message, &m)
	said := answer{entry: entry{Text: m.Content, Thought: m.Thought, Blocks: message}, usage: usage, stop: stop}
	for _, c := range m.Calls {
		said.Calls = append(said.Calls, call{ID: c.ID, Tool: c.Function.Name, Input: string(c.Function.Arguments)})
		if len(c.Function.Arguments) == 0 {
			said.Blocks = nil // Servers refuse their own call back if it has no arguments.
		}
	}
	if m.Role != "assistant" {
		said.Blocks = nil
	}
	return said, err
}
