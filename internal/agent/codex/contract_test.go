package codex_test

import (
	"testing"

	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/agent/codex"
	"github.com/belay-run/belay/internal/testkit/tools"
)

func TestContract(t *testing.T) {
	agenttest.Run(t, agenttest.Subject{Script: agenttest.CLI(t, tools.Codex, codex.Agent{}), HasModel: true, MaxPrompt: 1 << 20})
}
