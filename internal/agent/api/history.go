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
	// Blocks is the message as it arrived. The providers want it back unchanged, for the reasoning in it.
	Blocks json.RawMessage `json:"blocks,omitempty"`
	// Thought is DeepSeek's reasoning, which a message must have even if it is rebuilt.
	Thought string `json:"thought,omitempty"`
	// Detached says that something before the message has changed, so that Anthropic would refuse its thinking.
	Detached bool `json:"detached,omitempty"`
	// Aside marks a prompt that is belay's own remark within a turn.
	Aside bool `json:"aside,omitempty"`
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
	before, latest := h.size(), 0
	over := before - limit
	for i, e := range h {
		if !e.fromModel() && !e.Aside {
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
	if kept.size() < before {
		kept.detach()
	}
	return kept
}

// detach marks every message as one that no longer follows what the model had read.
func (h history) detach() {
	for i := range h {
		h[i].Detached = h[i].fromModel()
	}
}

// masked is a copy of h with mask applied to all that was said. An entry that
// changes loses its Blocks, whose signed thinking cannot be edited, and detaches those after it.
func (h history) masked(mask func(string) string) history {
	h = slices.Clone(h)
	edited := false
	for i, e := range h {
		m := &h[i]
		m.Prompt, m.Text, m.Thought, m.Calls = mask(e.Prompt), mask(e.Text), mask(e.Thought), slices.Clone(e.Calls)
		changed := m.Text != e.Text || m.Thought != e.Thought || mask(string(e.Blocks)) != string(e.Blocks)
		for j, c := range e.Calls {
			m.Calls[j].Input, m.Calls[j].Result = maskJSON(c.Input, mask), mask(c.Result)
			changed = changed || m.Calls[j].Input != c.Input
		}
		if changed {
			m.Blocks = nil
		}
		m.Detached = e.Detached || edited && e.fromModel()
		edited = edited || changed || m.Prompt != e.Prompt || !slices.Equal(m.Calls, e.Calls)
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
