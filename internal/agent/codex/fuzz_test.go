package codex

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/text"
)

var replyTo = agenttest.ReplyTo(newReader, (*reader).read, (*reader).reply)

func FuzzEvents(f *testing.F) {
	f.Add(`{"type":"thread.started","thread_id":"t"}
{"type":"item.started","item":{"command":"ls\u001b[2J"}}
{"type":"item.completed","item":{"type":"file_change","changes":[{"path":"a","kind":"add"}]}}
{"type":"item.completed","item":{"type":"agent_message","text":"TASK_DONE"}}
{"type":"turn.completed","usage":{"input_tokens":3,"cached_input_tokens":1,"output_tokens":4}}`, "unexpected status 401")
	f.Add(`{"type":"error","message":"Reconnecting"}
{"type":"turn.failed","error":{"message":"stream disconnected"}}`, "You've hit your usage limit. Try again at Jan 3rd, 2030 4:05 PM.")
	f.Add(`{"type":"turn.completed","usage":{"input_tokens":-3}}`, "")
	f.Fuzz(func(t *testing.T, out, message string) {
		got, completed := replyTo(t, out), false
		for line := range strings.Lines(out) {
			var e struct{ Type string }
			if _ = json.Unmarshal([]byte(line), &e); e.Type == "turn.completed" || e.Type == "turn.failed" {
				completed = e.Type == "turn.completed"
			}
		}
		if completed != (got.Failure == nil) || got.Failure != nil && (got.Message != "" || got.Failure.Kind == "") {
			t.Fatalf("completed: %t; got %+v, failure %+v", completed, got, got.Failure)
		}
		agenttest.NothingGivenBack(t, got.Usage)
		// Whatever came before, the last message and the last event decide.
		message = strings.ToValidUTF8(text.Head(message, 600), "?")
		out += "\n" + `{"type":"item.completed","item":{"type":"agent_message","text":` + agent.Literal(message) + "}}\n"
		if got := replyTo(t, out+`{"type":"turn.completed"}`); got.Failure != nil || got.Message != strings.TrimSpace(message) {
			t.Fatalf("got %q, %+v; want %q", got.Message, got.Failure, message)
		}
		failure := replyTo(t, out+`{"type":"turn.failed","error":{"message":`+agent.Literal(message)+"}}").Failure
		if failure == nil || failure.Message != message || !failure.ResetAt.IsZero() && failure.Kind != agent.UsageLimit {
			t.Fatalf("got the failure %+v, want %q", failure, message)
		}
	})
}
