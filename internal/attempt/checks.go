package attempt

import (
	"cmp"
	"context"
	"io"
	"strings"
	"sync"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/trial"
	"github.com/belay-run/belay/internal/work"
)

// Checks remembers how a check command has ended on a commit, so that a task's base is tried only once. It is safe for concurrent use.
type Checks struct {
	mu      sync.Mutex
	results map[checked]*checkResult
}

type checked struct {
	line   string
	commit git.OID
}

type checkResult struct {
	// mu is held while the command runs.
	mu      sync.Mutex
	known   bool
	failure *work.CheckFailure
}

// Once returns the failure of line on commit, or nil if it has passed. It calls run unless that is known, or another caller is finding it out.
func (c *Checks) Once(line string, commit git.OID, run func() (*work.CheckFailure, error)) (_ *work.CheckFailure, err error) {
	c.mu.Lock()
	result := cmp.Or(c.results[checked{line, commit}], &checkResult{})
	c.results[checked{line, commit}] = result
	c.mu.Unlock()

	result.mu.Lock()
	defer result.mu.Unlock()
	if !result.known {
		result.failure, err = run()
		result.known = err == nil
	}
	return result.failure, err
}

// Passed notes that line has passed on commit.
func (c *Checks) Passed(line string, commit git.OID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.results[checked{line, commit}] = &checkResult{known: true}
}

// TryCheck runs the check command for what it tells, and not as a step: in a copy, unless that is nil. Under the gate it may push nothing.
// It returns nil if the command passed.
func (a *Attempt) TryCheck(ctx context.Context, on executor.Executor, copied *trial.Spec) (*work.CheckFailure, error) {
	command := a.Command(a.Settings.Check, a.Settings.CheckTimeout)
	command.Turn, command.Trial = a.Result.So.Turns, copied
	if a.Gated {
		command.Hold = &hold.Spec{Dir: a.HoldDir() + "/trial", Workspace: text.Raw(a.Dir), Own: a.Repo, Refuse: true}
	}
	a.Latest = nil
	output := &text.TailBuffer{Limit: work.CheckOutput}
	exit, err := on.Exec(ctx, command, io.MultiWriter(a.Log, output))
	if err != nil || exit.Passed() {
		return nil, err
	}
	return &work.CheckFailure{Command: command.Line, How: exit.String(), Code: exit.Code, Output: strings.ToValidUTF8(a.Masker.Mask(output.String()), "?")}, nil
}
