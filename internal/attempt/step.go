package attempt

import (
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Step is one stage of the pipeline.
type Step interface {
	// Run takes the step once. prompt is that of the step which sent the work back, if one did.
	// To end the attempt, Run returns an [End] as its error. Any other error is belay's own failure.
	Run(ctx context.Context, prompt string) (Outcome, error)
}

// Outcome is the answer of a step after which the attempt goes on.
type Outcome struct {
	Event task.Event
	// Prompt tells the agent what to fix, if Event is a [task.Revise].
	Prompt string
	// Record, if set, is stored at once, in one transaction with the event. Then must be set with it, and runs after that.
	Record func(*store.Tx) error
	Then   func()
}

// Passed is the outcome of a step that accepts commit.
func Passed(step task.Step, commit git.OID) Outcome {
	return Outcome{Event: task.Pass{Step: step, Commit: commit}}
}

// End is how an attempt ends.
type End struct {
	Status task.Status
	Reason task.Reason
	// Why explains the reason to a person.
	Why string
	// Remedy is what delivers the work, where trying again would not.
	Remedy task.Action
	// Inherited says that the task would have ended so whatever it had changed.
	Inherited bool
	// Halt is set if no task can go on before a person has acted, and Pause if only later tasks should not.
	Halt, Pause *task.Pause
}

// Stopf returns the end of an attempt that leaves its task unfinished.
func Stopf(reason task.Reason, format string, args ...any) End {
	return End{Status: reason.Status(), Reason: reason, Why: fmt.Sprintf(format, args...)}
}

func (e End) Error() string { return e.Why }

// Event is what the end means for the task's state.
func (e End) Event() task.Event {
	switch e.Status {
	case task.Done:
		return task.Finish{NoChanges: e.Reason == task.NoChanges}
	case task.Skipped:
		return task.Skip{}
	default:
		return task.Stop{Reason: e.Reason}
	}
}
