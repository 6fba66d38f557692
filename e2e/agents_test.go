package e2e

import (
	"fmt"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/suite"
)

func TestAgents(t *testing.T) { tell(t, "testdata/agents") }

func TestAgentsInASandbox(t *testing.T) { tellIsolated(t, inBubblewrap, "testdata/agents/sandbox") }

func TestEachAgent(t *testing.T) { tellForEachAgent(t, "testdata/agents/each") }

func TestEachAgentInASandbox(t *testing.T) {
	suite.FullOnly(t)
	engines.RequireBubblewrap(t)
	tellForEachAgent(t, "testdata/agents/each_sandbox")
}

// tellForEachAgent tells stories once for each real CLI. $AGENT names it, and
// [claude] and [codex] mark the lines that are for one alone.
func tellForEachAgent(t *testing.T, dir string) {
	t.Parallel()
	for _, program := range []string{"claude", "codex"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir: dir, Cmds: commands(), RequireExplicitExec: true,
				Setup: func(env *testscript.Env) error {
					env.Setenv("AGENT", program)
					return setUp(env)
				},
				Condition: func(name string) (bool, error) {
					if name != "claude" && name != "codex" {
						return false, fmt.Errorf("unknown condition %q", name)
					}
					return name == program, nil
				},
			})
		})
	}
}
