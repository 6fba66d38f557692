package claudecode

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/text"
)

var replyTo = agenttest.ReplyTo(newReader, (*reader).read, (*reader).reply)

// succeeds reports a line that is a result and, in so many words, no error.
func succeeds(line string) bool {
	var e struct {
		Type    string          `json:"type"`
		IsError json.RawMessage `json:"is_error"`
	}
	_ = json.Unmarshal([]byte(line), &e) // What is not JSON has no type.
	return e.Type == "result" && slices.Contains([]string{"", "false", "null"}, string(e.IsError))
}

func FuzzEvents(f *testing.F) {
	f.Add(`{"type":"system","subtype":"init","session_id":"s","model":"m"}
{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash","input":{"command":"ls\u001b[2J"}}]}}
{"type":"user","message":{"content":[{"type":"tool_result","content":"TASK_DONE"}]}}
{"type":"result","is_error":false,"result":"TASK_DONE","total_cost_usd":0.5,"modelUsage":{"m":{"inputTokens":3,"outputTokens":4}}}`, "Done.")
	f.Add(`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1900000000}}
{"type":"assistant","error":"rate_limit"}
{"type":"result","is_error":true,"errors":["limit"],"api_error_status":429}`, "\n{\"type\":\"result\"}")
	f.Add(`{"type":"system","subtype":"api_retry","error_status":401,"attempt":2}`, "")
	f.Add(`{"type":"result","is_error":"true","result":"TASK_DONE","total_cost_usd":-1,"modelUsage":{"m":{"cacheReadInputTokens":-3}}}`, "")
	f.Fuzz(func(t *testing.T, out, message string) {
		got, answered := replyTo(t, out), false
		for line := range strings.Lines(out) {
			answered = answered || succeeds(line)
		}
		if got.Failure == nil && !answered || got.Failure != nil && (got.Message != "" || got.Failure.Kind == "") {
			t.Fatalf("got %+v, failure %+v", got, got.Failure)
		}
		agenttest.NothingGivenBack(t, got.Usage)
		// Whatever came before, the last result decides.
		message = strings.ToValidUTF8(text.Head(message, 2000), "?")
		result := out + "\n" + `{"type":"result","result":` + agent.Literal(message)
		if got := replyTo(t, result+`,"is_error":false}`); got.Failure != nil || got.Message != strings.TrimSpace(message) {
			t.Fatalf("got %q, %+v; want %q", got.Message, got.Failure, message)
		}
		if got := replyTo(t, result+`,"is_error":true}`); got.Failure == nil {
			t.Fatalf("an error passed as the answer %q", got.Message)
		}
	})
}
