// Package executortest is the contract that every executor keeps. Its agent is
// a shell script, and all else is real.
package executortest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/sandbox/guest"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

// Subject is an executor under test.
type Subject struct {
	// Open prepares the executor for the project's worktree, or says why it cannot.
	Open func(t *testing.T, p *Project) (executor.Executor, error)
	// Isolates is true if the executor obeys sandbox.yaml, and Limits if it can bound memory and processes.
	Isolates, Limits bool
}

// Run checks the contract. The package's TestMain must be [Main].
func Run(t *testing.T, s Subject) {
	type clause struct {
		name    string
		applies bool
		check   func(*testing.T, Subject)
	}
	for _, c := range []clause{
		{"exec gives the status and the output", true, execReports},
		{"exec has the task's variables and tree", true, execKnowsItsTask},
		{"exec times out", true, execTimesOut},
		{"exec is cancelled", true, execIsCancelled},
		{"exec leaves nothing running", true, execLeavesNothing},
		{"exec holds pushes", true, execHoldsPushes},
		{"work commits", true, workCommits},
		{"work is handed back", true, workIsHandedBack},
		{"a stash is outstanding", true, stashIsOutstanding},
		{"an unfinished merge is outstanding", true, mergeIsOutstanding},
		{"work holds pushes", true, workHoldsPushes},
		{"checkpoints and an interruption keep work", true, interruptionKeepsWork},
		{"a timeout keeps work", true, timeoutKeepsWork},
		{"a crash keeps work", true, crashKeepsWork},
		{"home persists between starts", true, homePersists},
		{"what cannot be honoured is refused", s.Isolates, refuses},
		{"only what the policy names is inside", s.Isolates, showsWhatIsNamed},
		{"the limit on time is enforced", s.Isolates, timeIsLimited},
		{"the limit on memory is enforced", s.Limits, memoryIsLimited},
		{"the limit on processes is enforced", s.Limits, processesAreLimited},
	} {
		if c.applies {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				c.check(t, s)
			})
		}
	}
}

// Main runs a package's tests, and lets their binary stand in for belay as
// git's remote helper and as the inside of a sandbox.
func Main(m *testing.M) {
	var err error
	switch {
	case filepath.Base(os.Args[0]) == hold.Helper:
		err = hold.Serve(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	case len(os.Args) == 2 && os.Args[1] == wire.Verb:
		err = guest.Serve()
	default:
		gittest.Main(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "belay:", err)
		os.Exit(1)
	}
	os.Exit(0)
}
