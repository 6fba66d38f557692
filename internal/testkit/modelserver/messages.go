package modelserver

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

type message struct {
	ID         string  `json:"id"`
	Type       string  `json:"type"`
	Role       string  `json:"role"`
	Model      string  `json:"model"`
	Content    []block `json:"content"`
	StopReason *string `json:"stop_reason"`
	Usage      Usage   `json:"usage"`
}

type block struct {
	Type      string          `json:"type"`
	Text      *string         `json:"text,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	Thinking  string          `json:"thinking,omitempty"`
	Signature string          `json:"signature,omitempty"`
}

type delta struct {
	Type        string `json:"type,omitempty"`
	Text        string `json:"text,omitempty"`
	PartialJSON string `json:"partial_json,omitempty"`
	StopReason  string `json:"stop_reason,omitempty"`
}

type messageEvent struct {
	Type    string   `json:"type"`
	Message *message `json:"message,omitempty"`
	Index   *int     `json:"index,omitempty"`
	Block   *block   `json:"content_block,omitempty"`
	Delta   *delta   `json:"delta,omitempty"`
	Usage   *Usage   `json:"usage,omitempty"`
}

func (e messageEvent) name() string { return e.Type }

func writeMessages(w http.ResponseWriter, r reply) error {
	stop := "end_turn"
	content := block{Type: "text", Text: &r.text}
	opening := block{Type: "text", Text: new("")}
	change := delta{Type: "text_delta", Text: r.text}
	if r.tool != "" {
		stop = "tool_use"
		content = block{Type: "tool_use", ID: "toolu_" + r.id, Name: r.tool, Input: r.input}
		opening = content
		opening.Input = json.RawMessage("{}")
		change = delta{Type: "input_json_delta", PartialJSON: string(r.input)}
	}
	m := message{ID: "msg_" + r.id, Type: "message", Role: "assistant", Model: r.model, Content: []block{}}
	if !r.stream {
		m.Content, m.StopReason, m.Usage = []block{content}, &stop, r.usage
		if r.ranOut {
			m.Content, stop = nil, "max_tokens"
		}
		if body := gjson.ParseBytes(r.request.Body); thinks(body) {
			m.Content = slices.Insert(m.Content, 0, block{Type: "thinking", Thinking: thought, Signature: signature(body, body.Get("messages").Array())})
		}
		return writeJSON(w, m, r.cut)
	}
	m.Usage.InputTokens = r.usage.InputTokens
	first := new(0)
	return writeEvents(w, []messageEvent{
		{Type: "message_start", Message: &m},
		{Type: "content_block_start", Index: first, Block: &opening},
		{Type: "content_block_delta", Index: first, Delta: &change},
		{Type: "content_block_stop", Index: first},
		{Type: "message_delta", Delta: &delta{StopReason: stop}, Usage: &r.usage},
		{Type: "message_stop"},
	}, r.cut)
}
