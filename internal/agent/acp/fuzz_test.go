package acp

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/text"
)

func noted(session, update string) string {
	return `{"sessionId":"` + session + `","update":` + update + `}`
}

func chunk(words string) string {
	return `{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":` + agent.Literal(words) + `}}`
}

func notification(params string) string {
	return `{"jsonrpc":"2.0","method":"session/update","params":` + params + "}\n"
}

// FuzzRoute checks that each line goes to one place, whole and in order: the connection, the client or the transcript.
func FuzzRoute(f *testing.F) {
	f.Add("Loading\n\n[1]\n" + `{"jsonrpc":"2.0","id":1,"result":{"stopReason":"end_turn"}}` + "\r\n" + notification(noted("s", chunk("a"))) +
		`{"jsonrpc":"2.0","id":"a","method":"session/request_permission","params":{}}` + "\n" + `{"method":"session/update"}` + "\n" + `{"jsonrpc":"2.0","id":2`)
	f.Fuzz(func(t *testing.T, out string) {
		var logged, wantLogged, wantHeard strings.Builder
		for line := range strings.Lines(out) {
			var m struct{ JSONRPC, Method string }
			if json.Unmarshal([]byte(line), &m) != nil || m.JSONRPC == "" {
				agent.Turn{Log: &wantLogged}.Say(text.Head(line, agent.MaxResult))
			} else if m.Method != "session/update" {
				wantHeard.WriteString(line)
			}
		}
		c := &client{turn: agenttest.Watched(t)}
		c.turn.Log = &logged
		if heard := routed(t, c, out); heard != wantHeard.String() || logged.String() != wantLogged.String() {
			t.Fatalf("the connection heard %q, and the transcript has %q; want %q and %q", heard, &logged, &wantHeard, &wantLogged)
		}
		if message, cost := c.answer(); message != "" || cost != nil {
			t.Fatalf("before the prompt, it took the message %q and the cost %v", message, cost)
		}
		c.listen("s")
		routed(t, c, out+"\n"+notification(noted("s", chunk("TASK_DONE"))))
		if message, _ := c.answer(); !strings.HasSuffix(message, "TASK_DONE") {
			t.Fatalf("the last update is lost: the message is %q", message)
		}
	})
}

// routed has a link read out, and returns what reaches its connection.
func routed(t *testing.T, c *client, out string) string {
	_, stdin := io.Pipe()
	output, heard := io.Pipe()
	failed := make(chan error, 1)
	go func() {
		_, err := (&link{client: c, stdin: stdin, toConn: heard}).ReadFrom(strings.NewReader(out))
		failed <- err
	}()
	all, err := io.ReadAll(output)
	if routeErr := <-failed; err != nil || routeErr != nil {
		t.Fatal(err, routeErr)
	}
	return string(all)
}

// FuzzUpdates gives a read-only turn's client each line as an update, then a request for permission, then the turn's tokens.
func FuzzUpdates(f *testing.F) {
	const options = `"options":[{"optionId":"y","name":"","kind":"allow_once"},{"optionId":"n","name":"","kind":"reject_once"}]`
	f.Add(chunk("a\x1b[2J")+`
{"sessionUpdate":"tool_call","toolCallId":"1","title":"cat\na","kind":"read"}
{"sessionUpdate":"usage_update","used":1,"size":2,"cost":{"amount":0.5,"currency":"USD"}}`,
		`{"sessionId":"s","toolCall":{"toolCallId":"1"},`+options+`}`, `{"inputTokens":3,"outputTokens":4,"totalTokens":9,"thoughtTokens":1,"cachedReadTokens":1}`)
	f.Add(`{"sessionUpdate":"tool_call_update","toolCallId":"1","status":"completed","content":[{"type":"content","content":{"type":"text","text":"TASK_DONE"}}]}
{"sessionUpdate":"agent_message_chunk","messageId":"m","content":{"type":"text","text":"b"}}
{"sessionUpdate":"usage_update","used":1,"size":2,"cost":{"amount":-1,"currency":"USD"}}`,
		`{"sessionId":"s","toolCall":{"toolCallId":"1","kind":"edit"},`+options+`}`, `{"inputTokens":-3,"outputTokens":-4,"totalTokens":-9,"cachedReadTokens":-1}`)
	f.Fuzz(func(t *testing.T, updates, request, tokens string) {
		c := &client{turn: agenttest.Watched(t)}
		c.turn.ReadOnly = true
		c.listen("s")
		for update := range strings.Lines(updates) {
			c.update([]byte(noted("s", update)))
		}
		checkPermission(t, c, request)

		// Whatever came before, the answer is this session's words since its last tool call.
		c.update([]byte(noted("s", `{"sessionUpdate":"tool_call","toolCallId":"last","title":"ls"}`)))
		c.update([]byte(noted("s", chunk("All "))))
		c.update([]byte(noted("other", chunk("is not "))))
		c.update([]byte(noted("s", chunk("done."))))
		message, cost := c.answer()
		if message != "All done." {
			t.Fatalf("the answer is %q", message)
		}

		var used *sdk.Usage
		if json.Unmarshal([]byte(tokens), &used) != nil {
			used = nil
		}
		before := agent.Usage{InputTokens: 100, CachedTokens: 10, OutputTokens: 1}
		s := session{reply: agent.Reply{Conversation: agent.Conversation{ID: "s", Total: before}}}
		s.count(used, cost)
		agenttest.NothingGivenBack(t, s.reply.Usage)
		if total := s.reply.Conversation.Total; total.InputTokens < 100 || total.CachedTokens < 10 || total.OutputTokens < 1 {
			t.Fatalf("the total fell from %+v to %+v", before, total)
		}
	})
}

// checkPermission wants one of the options that were offered, and one that allows only for a call that changes nothing.
func checkPermission(t *testing.T, c *client, params string) {
	var request sdk.RequestPermissionRequest
	err := json.Unmarshal([]byte(params), &request)
	kind := or(request.ToolCall.Kind, c.calls[request.ToolCall.ToolCallId].kind)
	response, refused := c.handle(t.Context(), sdk.ClientMethodSessionRequestPermission, []byte(params))
	if (err != nil) != (refused != nil) {
		t.Fatalf("a request with the fault %v is answered with %v, %v", err, response, refused)
	}
	answer, _ := response.(sdk.RequestPermissionResponse)
	if chosen := answer.Outcome.Selected; chosen != nil && !slices.ContainsFunc(request.Options, func(o sdk.PermissionOption) bool {
		return o.OptionId == chosen.OptionId && (o.Kind == "reject_once" || kind == "read" || kind == "search" || kind == "think")
	}) {
		t.Fatalf("for a call of the kind %q it chose %q of %+v", kind, chosen.OptionId, request.Options)
	}
}
