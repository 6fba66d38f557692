package e2e

import (
	"fmt"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestAgents tells the stories in testdata/agents/each once for each real CLI,
// which $AGENT names, and the others once.
func TestAgents(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"claude", "codex"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir: "testdata/agents/each", Cmds: commands(), RequireExplicitExec: true,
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
