package modelserver

import (
	"encoding/json"
	"net/http"
	"strings"
)

type chatCompletion struct {
	ID      string       `json:"id"`
	Object  string       `json:"object"`
	Model   string       `json:"model"`
	Choices []chatChoice `json:"choices"`
	Usage   chatUsage    `json:"usage"`
}

type chatChoice struct {
	Index        int         `json:"index"`
	Message      chatMessage `json:"message"`
	FinishReason string      `json:"finish_reason"`
}

type chatMessage struct {
	Role      string     `json:"role"`
	Content   *string    `json:"content"`
	Reasoning string     `json:"reasoning_content,omitempty"`
	ToolCalls []chatCall `json:"tool_calls,omitempty"`
}

type chatCall struct {
	ID       string          `json:"id"`
	Type     string          `json:"type"`
	Function chatFunction    `json:"function"`
	Extra    json.RawMessage `json:"extra_content,omitempty"`
}

type chatFunction struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

type chatUsage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
}

func writeChatCompletion(w http.ResponseWriter, r reply) error {
	choice := chatChoice{Message: chatMessage{Role: "assistant", Content: &r.text}, FinishReason: "stop"}
	if r.tool != "" {
		call := chatCall{ID: "call_" + r.id, Type: "function", Function: chatFunction{Name: r.tool, Arguments: string(r.input)}}
		if strings.Contains(r.model, "gemini-3") {
			call.Extra = json.RawMessage(`{"google":{"thought_signature":"signed-` + call.ID + `"}}`)
		}
		choice = chatChoice{Message: chatMessage{Role: "assistant", ToolCalls: []chatCall{call}}, FinishReason: "tool_calls"}
	}
	if strings.Contains(r.model, "deepseek") {
		choice.Message.Reasoning = thought
	}
	if r.ranOut {
		choice.FinishReason = "length"
	}
	return writeJSON(w, chatCompletion{
		ID: "chatcmpl-" + r.id, Object: "chat.completion", Model: r.model, Choices: []chatChoice{choice},
		Usage: chatUsage{Prompt: r.usage.InputTokens, Completion: r.usage.OutputTokens, Total: r.usage.InputTokens + r.usage.OutputTokens},
	}, r.cut)
}
