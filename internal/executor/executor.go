// Package executor is the interface to the place where a task's work happens.
// Nothing behind it reviews, publishes or writes the store.
package executor

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/ports"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/trial"
	"github.com/belay-run/belay/internal/work"
)

// Executor has two operations, WORK and EXEC.
type Executor interface {
	// Work runs an agent's turns.
	Work(ctx context.Context, spec work.Spec, observer work.Observer) (work.Result, error)
	// Exec runs one of the project's commands, and copies what it prints to output.
	Exec(ctx context.Context, spec Command, output io.Writer) (Exit, error)
}

// Command is a shell command to run in a workspace. It survives encoding/json.
type Command struct {
	Line    string `json:"line"`
	Project string `json:"project"`
	Dir     string `json:"dir"`
	// TaskID is 0 for a command that a person runs.
	TaskID  task.ID       `json:"task_id,omitempty"`
	Attempt int           `json:"attempt,omitempty"`
	Turn    int           `json:"turn,omitempty"`
	Timeout time.Duration `json:"timeout"`
	Ports   ports.Range   `json:"ports,omitempty"`
	// Setup marks a command that installs dependencies. In a sandbox it may reach the package registries, and push nothing.
	Setup bool `json:"setup,omitempty"`
	// Trial, if set, runs the command in a copy of the workspace.
	Trial *trial.Spec `json:"trial,omitempty"`
	// Hold keeps the command's pushes back, if set.
	Hold *hold.Spec `json:"hold,omitempty"`
}

// Exit is how a command ended.
type Exit struct {
	Code int `json:"code"`
	// TimedOut is the time limit that the command ran into, if any.
	TimedOut time.Duration `json:"timed_out,omitempty"`
}

// Passed reports whether the command succeeded.
func (e Exit) Passed() bool { return e == Exit{} }

func (e Exit) String() string {
	switch {
	case e.TimedOut > 0:
		return fmt.Sprintf("timed out after %s", e.TimedOut)
	case e.Code != 0:
		return fmt.Sprintf("exited with status %d", e.Code)
	}
	return "passed"
}
