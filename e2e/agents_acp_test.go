package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/suite"
	"github.com/belay-run/belay/internal/testkit/tools"
)

func TestACP(t *testing.T) { tellACP(t, "testdata/agents/acp") }

func TestACPMore(t *testing.T) {
	suite.FullOnly(t)
	tellACP(t, "testdata/agents/acp_full")
}

func TestACPInASandbox(t *testing.T) {
	suite.FullOnly(t)
	engines.RequireBubblewrap(t)
	tellACP(t, "testdata/agents/acp_sandbox")
}

func tellACP(t *testing.T, dir string) {
	t.Parallel()
	cmds := commands()
	cmds["acp"], cmds["sent"] = acpAgent, sentHeader
	testscript.Run(t, testscript.Params{Dir: dir, Cmds: cmds, Setup: setUp, RequireExplicitExec: true})
}

// acp NAME puts the pinned gemini or opencode on PATH, set up for the story's model.
func acpAgent(ts *testscript.TestScript, _ bool, args []string) {
	node, err := exec.LookPath("node")
	ts.Check(err)
	for _, path := range []string{tools.Require(ts.Value(testKey{}).(testing.TB), tools.Name(args[0])), node} {
		ts.Check(os.Symlink(path, filepath.Join(ts.Getenv("WORK"), "bin", filepath.Base(path))))
	}
	env, err := tools.ACPEnv(ts.Getenv("HOME"), modelOf(ts).URL)
	ts.Check(err)
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		ts.Setenv(name, value)
	}
}

// sent HEADER prints that header of each request to the model.
func sentHeader(ts *testscript.TestScript, _ bool, args []string) {
	for _, request := range modelOf(ts).Requests() {
		_, err := fmt.Fprintln(ts.Stdout(), request.Header.Get(args[0]))
		ts.Check(err)
	}
}
