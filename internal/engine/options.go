// Package engine runs a project's tasks, and recovers from a run that was killed. It emits events and never prints.
// This package wires a run together. The scheduler picks the tasks, and the pipeline takes each through its steps.
package engine

import (
	"context"
	"time"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/work"
)

// Options shape one run.
type Options struct {
	task.RunMode
	task.Policy
	// By is who asked for the run.
	By access.Actor
	// Settings are saved once the run is known to be able to start.
	Settings []config.Change
	// Only, if set, is the one task to run.
	Only task.ID
	// TaskTimeout bounds the agent's time in one attempt, Limit the run's spending, and Until its time. Zero is no bound.
	TaskTimeout time.Duration
	Limit       agent.Budget
	Until       time.Time
	// TryNow forgets the outages that earlier runs were waiting for.
	TryNow bool
	// NoFence lets what runs on the host write anywhere.
	NoFence bool
	// GoesOn is the earlier run whose mode this one has, if any.
	GoesOn task.RunID
	// Propose is the branch to merge into for a pull request, which is cut from ProposeFor.
	Propose, ProposeFor string
	// LogLine is a line that the front end has printed. A file that has it is belay's log, and no agent's work.
	LogLine string
	// Session, if set, stands for the agent of Only.
	Session work.Session
	// Reopen takes Only through the review gate again, without its agent. With Overrule, a person's approval stands in for the review.
	Reopen   bool
	Overrule *gate.Overrule
	// Confirm, if set, gets Only once no other run can change it, and before anything is done to it. Its error ends the run.
	// It returns the only commits that the run may then push or drop, or nil for no such bound.
	Confirm func(context.Context, *record.Task) ([]git.OID, error)
}

// Defaults are the options of a plain belay run.
func Defaults() Options {
	return Options{RunMode: task.RunMode{Jobs: 1}, Policy: task.Policy{MaxFailures: 3, RetryWait: 10 * time.Second}, TaskTimeout: 2 * time.Hour}
}

// kind is what the history calls the run.
func (o Options) kind() undo.Kind {
	switch {
	case o.Session != nil:
		return undo.Wrap
	case o.OneOff:
		return undo.Do
	}
	return undo.Run
}

// Observer follows a run. Its methods may be called from several goroutines.
type Observer interface {
	// Starting is called once the checks have passed, with those that warn.
	Starting(opts Options, settings *config.Config, fenced fence.State, warnings []preflight.Finding)
	Event(journal.Event)
	Progress(attempt.Progress)
}
