package acp_test

import (
	"os"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/acp"
	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/testkit/modelserver"
	"github.com/belay-run/belay/internal/testkit/proctest"
)

// least is the least that the protocol allows, for what the real agents never do. It stops with the prompt read.
const least = `send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
hear() { read -r line; id=${line#*'"id":'}; id=${id%%,*}; }
answer() { send "\"id\":$id,\"result\":$1"; }
say() { send '"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'$1'"}}}'; }
echo A banner
hear; answer '{"protocolVersion":1}'
hear; answer '{"sessionId":"s"}'
hear
`

const endTurn = `; answer '{"stopReason":"end_turn"}'`

func start(t *testing.T, config agent.Config) *agenttest.Session {
	config.Provider = agent.ACP
	return agenttest.Subject{Script: func(*testing.T, []modelserver.Step) agenttest.Scripted {
		return agenttest.Scripted{Agent: acp.Agent{Config: config}, Env: proc.Env{"PATH=" + os.Getenv("PATH")}}
	}}.Start(t)
}

func TestABurstOfUpdatesIsReadWhole(t *testing.T) {
	session := start(t, agent.Config{Command: least + `yes "$(say x)" | head -5000` + endTurn})
	reply := session.Answer("Go.", agent.Conversation{})
	if reply.Message != strings.Repeat("x", 5000) || !strings.Contains(session.Log.String(), "A banner") {
		t.Errorf("the message has %d bytes; the transcript: %.100s", len(reply.Message), &session.Log)
	}
	if reply.Conversation.ID != "" || session.Began.String() != "" {
		t.Errorf("an agent that cannot resume has the conversation %+v", reply.Conversation)
	}
}

func TestAnAgentThatStaysIsEnded(t *testing.T) {
	reply := start(t, agent.Config{Command: least + `say $$` + endTurn + "; exec sleep 600"}).Answer("Go.", agent.Conversation{})
	if proctest.Alive(t, reply.Message) {
		t.Error("the agent is still running")
	}
}

func TestFailures(t *testing.T) {
	refuse := func(fields string) string { return least + `send '"id":'$id',"error":{` + fields + `}'` }
	for name, tt := range map[string]struct {
		config agent.Config
		resume string
		want   agent.FailureKind
		says   string
	}{
		"another program": {config: agent.Config{Command: "echo usage >&2; exit 2"}, want: agent.BadSetup, says: "status 2: usage; check that its command"},
		"another version": {config: agent.Config{Command: strings.Replace(least, `Version":1`, `Version":9`, 1)}, want: agent.BadSetup, says: "version 9"},
		"no models":       {config: agent.Config{Command: least, Model: "m"}, want: agent.BadSetup, says: "no choice of model"},
		"a reviewer":      {config: agent.Config{Command: least, Reviews: true}, want: agent.BadSetup, says: "cannot review"},
		"no resuming":     {config: agent.Config{Command: least}, resume: "s", want: agent.Forgotten, says: "cannot resume"},
		"death":           {config: agent.Config{Command: least + "say TASK_DONE; exit 3"}, want: agent.Crash, says: "status 3"},
		"cut off":         {config: agent.Config{Command: least + `say TASK_DONE; answer '{"stopReason":"max_tokens"}'`}, want: agent.Crash, says: "max_tokens"},
		"no login":        {config: agent.Config{Command: refuse(`"code":-32000,"message":"Log in"`)}, want: agent.BadLogin, says: "Log in"},
		"a bad key":       {config: agent.Config{Command: refuse(`"code":400,"message":"API key not valid"`)}, want: agent.BadLogin, says: "not valid"},
		"a limit":         {config: agent.Config{Command: refuse(`"code":429,"message":"Later"`)}, want: agent.UsageLimit, says: "Later"},
		"an outage":       {config: agent.Config{Command: refuse(`"code":-32603,"message":"Internal error: Overloaded"`)}, want: agent.Outage, says: "Overloaded"},
		"its own fault":   {config: agent.Config{Command: refuse(`"code":-32603,"message":"Internal error"`)}, want: agent.Crash, says: "Internal error"},
	} {
		t.Run(name, func(t *testing.T) {
			if failure := start(t, tt.config).Fail(tt.want, "Go.", agent.Conversation{ID: tt.resume}); !strings.Contains(failure.Message, tt.says) {
				t.Errorf("the failure %q lacks %q", failure.Message, tt.says)
			}
		})
	}
}
