package servers

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/belay-run/belay/internal/testkit/tools"
)

// Temporal is its development server, with a database that outlives a kill.
type Temporal struct {
	*process
	// Env leads a client there.
	Env []string
}

// StartTemporal returns once its namespace is there. Without the program the test is skipped, or in CI fails.
func StartTemporal(t testing.TB) *Temporal {
	t.Helper()
	program := tools.Require(t, tools.Temporal)
	s := &Temporal{process: newProcess(t)}
	port := s.freePorts(1)[0]
	s.Env = []string{"TEMPORAL_ADDRESS=127.0.0.1:" + port}
	s.argv = []string{program, "server", "start-dev", "--headless", "--ip=127.0.0.1", "--port=" + port, "--db-filename=temporal.db", "--log-level=error"}
	s.ready = func() error {
		_, err := s.Ask("task-queue", "describe", "--task-queue=ready", "--legacy-mode")
		return err
	}
	s.Start()
	return s
}

// Ask runs a command of Temporal's own client.
func (s *Temporal) Ask(args ...string) (string, error) {
	cmd := exec.Command(s.argv[0], args...)
	cmd.Env = append(s.Env[:1:1], s.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("temporal %s: %w: %s", args[0], err, out)
	}
	return string(out), err
}
