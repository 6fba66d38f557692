package task

import (
	"cmp"
	"strings"

	"github.com/belay-run/belay/internal/fault"
)

// Isolation is how a task's work is kept apart from other work.
type Isolation string

// The kinds of isolation.
const (
	// InPlace is the project's own directory and branch, one task at a time.
	InPlace Isolation = ""
	// SharedTree is the same, with tasks side by side and no done check.
	SharedTree Isolation = "shared"
	// OwnBranch is a branch in the project's directory, and OwnWorktree one in a worktree.
	OwnBranch   Isolation = "branch"
	OwnWorktree Isolation = "worktree"
)

// Merges reports whether work gets to the project's branch by a merge.
func (i Isolation) Merges() bool { return i == OwnBranch || i == OwnWorktree }

// Executor is where a task's agent and commands run.
type Executor string

// The executors.
const (
	Host      Executor = ""
	Sandbox   Executor = "sandbox"
	Container Executor = "container"
	Fleet     Executor = "fleet"
)

// Executors lists their names.
func Executors() []string {
	return []string{Host.String(), Sandbox.String(), Container.String(), Fleet.String()}
}

func (e Executor) String() string { return cmp.Or(string(e), "host") }

// MarshalText implements encoding.TextMarshaler.
func (e Executor) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText reads a name as a person types it.
func (e *Executor) UnmarshalText(name []byte) error {
	for _, *e = range []Executor{Host, Sandbox, Container, Fleet} {
		if strings.EqualFold(strings.TrimSpace(string(name)), e.String()) {
			return nil
		}
	}
	return fault.Usage.Errorf("unknown executor %q; use one of %s", name, strings.Join(Executors(), ", "))
}
