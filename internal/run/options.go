package run

import (
	"time"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
)

// Options shape one run.
type Options struct {
	// Settings are saved once the run is known to be able to start.
	Settings []config.Change
	// Only, if set, is the one task to run.
	Only task.ID
	// MaxFailures is how many attempts in a row may be aborted before a pause.
	MaxFailures int
	RetryWait   time.Duration
	// TaskTimeout bounds the agent's time in one attempt, and CostLimit the
	// run's spending in dollars. Zero is no bound.
	TaskTimeout time.Duration
	CostLimit   float64
	// KeepGoing sets an unfinished task aside instead of pausing for it.
	KeepGoing bool
	// Isolation keeps tasks apart, and Jobs is how many run at a time.
	Isolation task.Isolation
	Jobs      int
	// Executor is where new tasks run. Unless ExecutorGiven, the settings say.
	Executor      task.Executor
	ExecutorGiven bool
	// Propose, if set, is the branch to merge into, which is cut from ProposeFor.
	Propose, ProposeFor string
	// MultiAgent has an architect and a reviewer work before and after the coder.
	MultiAgent bool
	// OneOff says that Only is a task of belay do or wrap, whose mode is not the project's.
	OneOff bool
	// Session, if set, stands for the agent of Only.
	Session work.Session
	// Reopen takes Only through the review gate again, without its agent. With
	// Overrule, a person's approval stands in for the review.
	Reopen   bool
	Overrule *task.Overrule
}

// Defaults are the options of a plain belay run.
func Defaults() Options {
	return Options{Jobs: 1, MaxFailures: 3, RetryWait: 10 * time.Second, TaskTimeout: 2 * time.Hour}
}

// Observer follows a run. Its methods may be called from several goroutines.
type Observer interface {
	// Starting is called once the checks have passed, with those that warn.
	Starting(opts Options, settings *config.Config, warnings []Finding)
	Event(task.Event)
	Progress(Progress)
}

// Progress is what one task is doing at this moment. Without a phase, it has ended.
type Progress struct {
	TaskID task.ID
	Title  string
	Phase  task.Phase
	Since  time.Time
	Action string
	// USD is what the run has spent, or nil if its agent does not say.
	USD *float64
}

// Outcome is how a run ended.
type Outcome struct {
	ID task.RunID
	// Touched lists the tasks that it worked on, in order.
	Touched     []task.ID
	Pause       *task.Pause
	Interrupted bool
	// Stopped says that belay stop --after-task ended it.
	Stopped bool
	USD     *float64
}
