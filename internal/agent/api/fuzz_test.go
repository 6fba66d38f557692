package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/text"
)

// FuzzAnthropicAnswer checks that a message which was understood can be sent back, with one result for each call.
func FuzzAnthropicAnswer(f *testing.F) {
	f.Add([]byte(`{"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"a"},{"type":"tool_use","id":"1","name":"shell","input":{}}],"stop_reason":"tool_use"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var response anthropicResponse
		if json.Unmarshal(body, &response) != nil {
			return
		}
		said, err := response.answer()
		if err != nil || !said.fromModel() {
			return
		}
		messages, err := anthropicMessages(history{said.entry}, false)
		if err != nil || !bytes.Equal(messages[0].Content, response.Content) {
			t.Fatalf("it goes back as %s, %v", messages, err)
		}
		var results []anthropicBlock
		if len(messages) > 1 {
			err = json.Unmarshal(messages[1].Content, &results)
		}
		if err != nil || len(results) != len(said.Calls) {
			t.Fatalf("%d calls have %d results: %v", len(said.Calls), len(results), err)
		}
		for i, result := range results {
			if result.Call != said.Calls[i].ID {
				t.Errorf("the call %q is answered as %q", said.Calls[i].ID, result.Call)
			}
		}
	})
}

// FuzzChatAnswer reads a body as OpenAI's and as Ollama's, and takes a turn that begins with that answer.
func FuzzChatAnswer(f *testing.F) {
	f.Add([]byte(`{"choices":[{"message":{"content":"a\u001b[2J","tool_calls":[{"id":"1","function":{"name":"look","arguments":"{\"a\":"}},{"id":"2"}]},"finish_reason":"tool_calls"}],
		"usage":{"prompt_tokens":3,"completion_tokens":4,"prompt_tokens_details":{"cached_tokens":1}}}`))
	f.Add([]byte(`{"message":{"tool_calls":[{"function":{"name":"look","arguments":{"a": [1]}}},{"function":{"arguments":null}}]},"prompt_eval_count":3,"eval_count":4}`))
	f.Add([]byte(`{"choices":[{"message":{"content":"TASK_DONE"},"finish_reason":"length"}],"message":{"content":"TASK_DONE"},"done_reason":"stop"}`))
	f.Add([]byte(`{"choices":[{"message":{"tool_calls":[{}]}}],"usage":{"prompt_tokens":-3},"message":{"tool_calls":[{}]},"eval_count":-3}`))
	f.Add([]byte(`{"message":{"tool_calls":[{}]},"eval_count":9223372036854775807}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		var openAI chatResponse
		if json.Unmarshal(body, &openAI) == nil {
			said, err := openAI.answer()
			if err == nil && len(openAI.Choices) == 0 {
				t.Fatalf("%d choices give %v", len(openAI.Choices), err)
			} else if err == nil {
				checkChat[string](t, said)
			}
		}
		var ollama ollamaResponse
		if json.Unmarshal(body, &ollama) == nil {
			if said, err := ollama.answer(); err == nil {
				checkChat[json.RawMessage](t, said)
			}
		}
	})
}

func checkChat[Arguments string | json.RawMessage](t *testing.T, first answer) {
	last := answer{entry: entry{Text: "Done."}, usage: agent.Usage{InputTokens: 100, CachedTokens: 10, OutputTokens: 1}}
	var requests []*chatRequest
	ask := func(_ context.Context, said history, tools []agent.Tool) (answer, error) {
		request, err := newChat[Arguments]("m", said, tools)
		if requests = append(requests, request); len(requests) == 1 {
			return first, err
		}
		return last, err
	}
	turn := agenttest.Watched(t)
	turn.Prompt, turn.NoTools = "Go.", true
	reply, err := model{room: 2 * maxResponse, ask: ask}.takeTurn(t.Context(), turn)
	agenttest.NothingGivenBack(t, reply.Usage)
	switch cutOff := first.filtered(); {
	case err != nil || cutOff != (reply.Failure != nil) || cutOff && reply.Message != "":
		t.Fatalf("%+v ends as %+v, %+v, %v", first, reply, reply.Failure, err)
	case cutOff:
		return
	case first.ranOut():
		if reply.Message != last.Text {
			t.Fatalf("%+v ends as %q", first, reply.Message)
		}
		return
	case len(first.Calls) == 0:
		if len(requests) != 1 || reply.Message != text.Tail(first.Text, agent.MaxMessage) {
			t.Fatalf("%+v ends as %q after %d requests", first, reply.Message, len(requests))
		}
		return
	}
	if used := reply.Usage; reply.Message != last.Text || used.InputTokens < 100 || used.CachedTokens < 10 || used.OutputTokens < 1 {
		t.Fatalf("after %+v, the answer %+v ends as %+v", first, last, reply)
	}

	// The message goes back, with one result for each call.
	var messages []chatMessage[Arguments]
	sent, err := json.Marshal(requests[1].Messages)
	if err = cmp.Or(err, json.Unmarshal(sent, &messages)); err != nil || len(messages) != 2+len(first.Calls) || messages[1].Role != "assistant" || messages[1].Content != first.Text {
		t.Fatalf("%+v goes back as %+v, %v", first, messages, err)
	}
	for i, c := range first.Calls {
		made, result := messages[1].Calls[i], messages[2+i]
		if made.ID != c.ID || made.Function.Name != c.Tool || !sameJSON(string(made.Function.Arguments), cmp.Or(c.Input, "{}")) ||
			result.Role != "tool" || result.Call != c.ID || result.Content != "error: there is no such tool" {
			t.Errorf("the call %+v goes back as %+v, with %+v", c, made, result)
		}
	}
}

// sameJSON allows for the spaces and escapes that encoding changes.
func sameJSON(a, b string) bool {
	encodedA, errA := json.Marshal(json.RawMessage(a))
	encodedB, errB := json.Marshal(json.RawMessage(b))
	return a == b || errA == nil && errB == nil && string(encodedA) == string(encodedB)
}
