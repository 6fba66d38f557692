package api

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

// history is a conversation, in no provider's format.
type history []entry

// entry is a prompt, or else a message of the model with the results of its calls.
type entry struct {
	Prompt string `json:"prompt,omitempty"`
	Text   string `json:"text,omitempty"`
	Calls  []call `json:"calls,omitempty"`
	// Blocks is Anthropic's message as it arrived, because thinking blocks must be sent back unchanged.
	Blocks json.RawMessage `json:"blocks,omitempty"`
}

func (e entry) fromModel() bool { return e.Text != "" || len(e.Calls) > 0 }

// call is a model's use of a tool.
type call struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Input is JSON, unless the model erred.
	Input  string `json:"input"`
	Result string `json:"result,omitempty"`
}

const (
	elided      = "(This result was removed to save room. Call the tool again if you need it.)"
	interrupted = "(The turn was stopped before this call returned. It may have run in part.)"
)

func (c call) result() string { return cmp.Or(c.Result, interrupted) }

func (e entry) size() int {
	said, results := len(e.Text), 0
	for _, c := range e.Calls {
		said += len(c.Input)
		results += len(c.Result)
	}
	return len(e.Prompt) + max(said, len(e.Blocks)) + results
}

func (h history) size() (size int) {
	for _, e := range h {
		size += e.size()
	}
	return size
}

// within shortens h towards limit bytes, from its old end: first the tools' results, then whole
// entries. The first prompt, which has the task, the latest prompt and the last entry always stay.
func (h history) within(limit int) history {
	over, latest := h.size()-limit, 0
	for i, e := range h {
		if !e.fromModel() {
			latest = i
		}
	}
	for _, e := range h[:len(h)-1] {
		for i, c := range e.Calls {
			if over > 0 && len(c.Result) > len(elided) {
				over -= len(c.Result) - len(elided)
				e.Calls[i].Result = elided
			}
		}
	}
	kept := slices.Clone(h[:1])
	for i := 1; i < len(h); i++ {
		if over > 0 && i != latest && i != len(h)-1 {
			over -= h[i].size()
		} else {
			kept = append(kept, h[i])
		}
	}
	return kept
}

// masked is a copy of h with mask applied to all that was said. An entry that
// changes loses its Blocks, whose signed thinking cannot be edited.
func (h history) masked(mask func(string) string) history {
	h = slices.Clone(h)
	for i, e := range h {
		h[i].Prompt, h[i].Text, h[i].Calls = mask(e.Prompt), mask(e.Text), slices.Clone(e.Calls)
		changed := h[i].Text != e.Text || mask(string(e.Blocks)) != string(e.Blocks)
		for j, c := range e.Calls {
			input := maskJSON(c.Input, mask)
			h[i].Calls[j].Input, h[i].Calls[j].Result = input, mask(c.Result)
			changed = changed || input != c.Input
		}
		if changed {
			h[i].Blocks = nil
		}
	}
	return h
}

var jsonString = text.Pattern(`"(?:[^"\\]|\\.)*"`)

// maskJSON masks each string in input as it reads once decoded, so that escapes neither hide a credential nor get broken.
func maskJSON(input string, mask func(string) string) string {
	if !json.Valid([]byte(input)) {
		return mask(input)
	}
	return jsonString().ReplaceAllStringFunc(input, func(quoted string) string {
		var plain string
		if err := json.Unmarshal([]byte(quoted), &plain); err != nil || mask(plain) == plain {
			return quoted
		}
		return agent.Literal(mask(plain))
	})
}
