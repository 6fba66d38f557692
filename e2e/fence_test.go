package e2e

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/fencetest"
)

// TestFence tells its stories outside the temporary directories, where all the other stories may write freely.
func TestFence(t *testing.T) {
	t.Parallel()
	cmds := commands()
	cmds["capture"] = capture
	cmds["acp"] = acpAgent
	testscript.Run(t, testscript.Params{
		Dir: "testdata/fence", Cmds: cmds, Setup: setUp, RequireExplicitExec: true, WorkdirRoot: fencetest.Dir(t),
	})
}
