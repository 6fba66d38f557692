package attempt

import (
	"cmp"
	"sync"

	"github.com/belay-run/belay/internal/git"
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
