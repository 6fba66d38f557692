package claudecode_test

import (
	"testing"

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
