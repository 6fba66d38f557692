package command_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/agenttest"
	"github.com/belay-run/belay/internal/agent/command"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/testkit/modelserver"
)

// player stands in for a model: it uses up step files until one ends the turn.
const player = `cat >"$STEPS/prompt"
for step in "$STEPS"/[0-9]*; do
	mv "$step" "$STEPS/now"
	case $step in
	*.shell) sh "$STEPS/now" ;;
	*.text) exec cat "$STEPS/now" ;;
	*.status) exit 1 ;;
	esac
done`

func script(t *testing.T, steps []modelserver.Step) agenttest.Scripted {
	dir := t.TempDir()
	for i, step := range steps {
		kind := "status"
		if step.Shell != "" {
			kind = "shell"
		} else if step.Text != "" {
			kind = "text"
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%02d.%s", i, kind)), []byte(step.Shell+step.Text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return agenttest.Scripted{
		Agent: command.Agent{Config: agent.Config{Command: player}},
		Env:   proc.Env{"PATH=" + os.Getenv("PATH"), "STEPS=" + dir},
		Heard: func() string {
			prompt, err := os.ReadFile(filepath.Join(dir, "prompt"))
			if err != nil {
				t.Fatal(err)
			}
			return string(prompt)
		},
	}
}

func TestContract(t *testing.T) { agenttest.Run(t, agenttest.Subject{Script: script}) }
