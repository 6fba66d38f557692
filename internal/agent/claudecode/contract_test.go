package claudecode_test

import (
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/agent/claudecode"
	"github.com/belay-run/belay/internal/testkit/modelserver"
	"github.com/belay-run/belay/internal/testkit/tools"
)

func subject(t *testing.T) agenttest.Subject {
	return agenttest.Subject{Script: agenttest.CLI(t, tools.Claude, claudecode.Agent{}), HasModel: true, ReportsCost: true}
}

func TestContract(t *testing.T) { agenttest.Run(t, subject(t)) }

// Left to itself the CLI would try a rejected key eleven times, for three minutes.
func TestARejectedKeyEndsTheRetries(t *testing.T) {
	session := subject(t).Start(t, modelserver.Step{Status: 401, Repeat: 6}, modelserver.Step{Text: "Too patient."})
	session.Env = session.Env.Without("CLAUDE_CODE_MAX_RETRIES")
	session.Fail(agent.BadLogin, "Go.", agent.Conversation{})
}

func TestASpendingLimitIsNoCrash(t *testing.T) {
	const body = `{"type":"error","error":{"type":"invalid_request_error",` +
		`"message":"You have reached your specified API usage limits. You will regain access on 2030-03-01 at 00:00 UTC."}}`
	subject(t).Start(t, modelserver.Step{Status: 400, Body: body, Repeat: 20}).Fail(agent.NoCredit, "Go.", agent.Conversation{})
}

func TestARefusalToStartIsNoFaultOfTheTask(t *testing.T) {
	session := subject(t).Start(t)
	session.Env = session.Env.With("HTTPS_PROXY=not a proxy")
	session.Fail(agent.BadSetup, "Go.", agent.Conversation{})
}

func TestMinimalEffortIsTheLowest(t *testing.T) {
	session := subject(t).Start(t, modelserver.Step{Text: "Done."})
	session.Agent = claudecode.Agent{Config: agent.Config{Effort: "minimal"}}
	if session.Answer("Go.", agent.Conversation{}); !strings.Contains(session.Heard(), `"effort":"low"`) {
		t.Error("the request does not ask for low effort")
	}
}

func TestATurnStopsAtItsTokens(t *testing.T) {
	session := subject(t).Start(t, modelserver.Step{Shell: "true", Repeat: 3}, modelserver.Step{Text: "Too late.", Delay: modelserver.Duration(time.Minute)})
	turn := agenttest.Watched(t)
	turn.Dir, turn.Env, turn.Prompt, turn.Budget, turn.Grace = session.Dir, session.Env, "Go.", agent.Budget{Tokens: 250}, time.Second
	stopped, err := session.Agent.Turn(t.Context(), turn)
	if err != nil || stopped.Failure == nil || stopped.Failure.Kind != agent.OverBudget || stopped.Usage.InputTokens != 300 {
		t.Fatalf("got %+v, %v", stopped, err)
	}
	// What was counted then is not counted again.
	next := subject(t).Start(t, modelserver.Step{Text: "Done."})
	session.Env = session.Env.With("ANTHROPIC_BASE_URL=" + next.Server.URL)
	if used := session.Answer("Go on.", stopped.Conversation).Usage; used.InputTokens != 100 {
		t.Errorf("the next turn has used %+v", used)
	}
}
