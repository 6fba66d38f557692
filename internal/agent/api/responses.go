package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

// responsesRequest has OpenAI store nothing, so the model's reasoning goes back and forth encrypted.
type responsesRequest struct {
	Model   string            `json:"model"`
	Input   []json.RawMessage `json:"input"`
	Tools   []responsesTool   `json:"tools,omitempty"`
	Store   bool              `json:"store"`
	Include []string          `json:"include,omitempty"`
}

type responsesTool struct {
	Type string `json:"type"`
	chatFunction
	// Strict is on unless it is given, and would make every parameter required.
	Strict bool `json:"strict"`
}

// responsesItem is a message, a call or a call's result, as belay writes it.
type responsesItem struct {
	Type      string `json:"type"`
	Role      string `json:"role,omitempty"`
	Content   string `json:"content,omitempty"`
	Call      string `json:"call_id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Output    string `json:"output,omitempty"`
}

type responsesResponse struct {
	Output     json.RawMessage
	Error      *struct{ Message string }
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Usage      struct {
		Input   int64 `json:"input_tokens"`
		Output  int64 `json:"output_tokens"`
		Details struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"input_tokens_details"`
	}
}

// withoutReasoning matches the models that refuse to be asked for theirs.
var withoutReasoning = text.Pattern(`^(ft:)?(chat)?gpt-[34]`)

func askResponses(ctx context.Context, url string, header http.Header, model string, said history, tools []agent.Tool) (answer, error) {
	request := responsesRequest{Model: model}
	if !withoutReasoning().MatchString(model) {
		request.Include = []string{"reasoning.encrypted_content"}
	}
	for _, tool := range tools {
		request.Tools = append(request.Tools, responsesTool{Type: "function", chatFunction: chatFunction{tool.Name, tool.Description, tool.Schema}})
	}
	for _, e := range said {
		items, err := responsesItems(e)
		if err != nil {
			return answer{}, err
		}
		request.Input = append(request.Input, items...)
	}
	response, err := post[responsesResponse](ctx, url, header, request)
	if err != nil {
		return answer{}, err
	}
	return response.answer()
}

// responsesItems returns the model's output as it arrived, or else rebuilt, and then the results of its calls.
func responsesItems(e entry) (items []json.RawMessage, err error) {
	var written []responsesItem
	switch {
	case !e.fromModel():
		written = append(written, responsesItem{Type: "message", Role: "user", Content: e.Prompt})
	case bytes.HasPrefix(e.Blocks, []byte("[")):
		if err := json.Unmarshal(e.Blocks, &items); err != nil {
			return nil, err
		}
	default:
		if e.Text != "" {
			written = append(written, responsesItem{Type: "message", Role: "assistant", Content: e.Text})
		}
		for _, c := range e.Calls {
			written = append(written, responsesItem{Type: "function_call", Call: c.ID, Name: c.Tool, Arguments: cmp.Or(c.Input, "{}")})
		}
	}
	for _, c := range e.Calls {
		written = append(written, responsesItem{Type: "function_call_output", Call: c.ID, Output: c.result()})
	}
	for _, item := range written {
		encoded, err := json.Marshal(item)
		if err != nil {
			return nil, err
		}
		items = append(items, encoded)
	}
	return items, nil
}

func (r responsesResponse) answer() (answer, error) {
	used := agent.Usage{InputTokens: r.Usage.Input, CachedTokens: r.Usage.Details.Cached, OutputTokens: r.Usage.Output}
	said := answer{entry: entry{Blocks: r.Output}, usage: used, stop: r.Incomplete.Reason}
	if r.Error != nil {
		return said, errors.New(text.Line(r.Error.Message, 500))
	}
	var items []struct {
		Type, Name, Arguments string
		Call                  string `json:"call_id"`
		Content               []struct{ Type, Text string }
	}
	err := json.Unmarshal(r.Output, &items)
	for _, item := range items {
		if item.Type == "function_call" {
			said.Calls = append(said.Calls, call{ID: item.Call, Tool: item.Name, Input: item.Arguments})
		}
		for _, part := range item.Content {
			switch part.Type {
			case "output_text":
				said.Text += part.Text
			case "refusal":
				said.stop = part.Type
			}
		}
	}
	return said, err
}
