package modelserver

import (
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

type response struct {
	ID         string            `json:"id"`
	Object     string            `json:"object"`
	Model      string            `json:"model"`
	Status     string            `json:"status"`
	Output     []outputItem      `json:"output"`
	Usage      *responseUsage    `json:"usage"`
	Incomplete map[string]string `json:"incomplete_details,omitempty"`
}

type responseUsage struct {
	Usage
	TotalTokens int `json:"total_tokens"`
}

type outputItem struct {
	Type      string       `json:"type"`
	ID        string       `json:"id"`
	Role      string       `json:"role,omitempty"`
	Content   []outputText `json:"content,omitempty"`
	CallID    string       `json:"call_id,omitempty"`
	Name      string       `json:"name,omitempty"`
	Arguments string       `json:"arguments,omitempty"`
	Encrypted string       `json:"encrypted_content,omitempty"`
}

type outputText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type responseEvent struct {
	Type     string      `json:"type"`
	Response *response   `json:"response,omitempty"`
	Item     *outputItem `json:"item,omitempty"`
	Index    int         `json:"output_index"`
	ItemID   string      `json:"item_id,omitempty"`
	Delta    string      `json:"delta,omitempty"`
}

func (e responseEvent) name() string { return e.Type }

func writeResponses(w http.ResponseWriter, r reply) error {
	item := outputItem{Type: "message", ID: "msg_" + r.id, Role: "assistant", Content: []outputText{{Type: "output_text", Text: r.text}}}
	if r.tool != "" {
		item = outputItem{Type: "function_call", ID: "fc_" + r.id, CallID: "call_" + r.id, Name: r.tool, Arguments: string(r.input)}
	}
	created := response{ID: "resp_" + r.id, Object: "response", Model: r.model, Status: "in_progress", Output: []outputItem{}}
	completed := created
	completed.Status, completed.Output = "completed", []outputItem{item}
	completed.Usage = &responseUsage{Usage: r.usage, TotalTokens: r.usage.InputTokens + r.usage.OutputTokens}
	if !r.stream {
		if r.ranOut {
			completed.Status, completed.Output, completed.Incomplete = "incomplete", nil, map[string]string{"reason": "max_output_tokens"}
		}
		if reasons(r.model) {
			reasoning := outputItem{Type: "reasoning", ID: "rs_" + r.id}
			if asksForReasoning(gjson.ParseBytes(r.request.Body)) {
				reasoning.Encrypted = thought
			}
			completed.Output = slices.Insert(completed.Output, 0, reasoning)
		}
		return writeJSON(w, completed, r.cut)
	}
	events := []responseEvent{{Type: "response.created", Response: &created}}
	if r.tool == "" {
		events = append(events,
			responseEvent{Type: "response.output_item.added", Item: &outputItem{Type: item.Type, ID: item.ID, Role: item.Role, Content: []outputText{{Type: "output_text"}}}},
			responseEvent{Type: "response.output_text.delta", ItemID: item.ID, Delta: r.text})
	}
	return writeEvents(w, append(events,
		responseEvent{Type: "response.output_item.done", Item: &item},
		responseEvent{Type: "response.completed", Response: &completed}), r.cut)
}
