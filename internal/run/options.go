package run

import (
	"time"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/journal"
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
	task.RunMode
	// GoesOn is the earlier run whose mode this one has, if any.
	GoesOn task.RunID
	// Propose is the branch to merge into for a pull request, which is cut from ProposeFor.
	Propose, ProposeFor string
	// LogLine is a line that the front end has printed. A file that has it is belay's log, and no agent's work.
	LogLine string
	// Session, if set, stands for the agent of Only.
	Session work.Session
	// Reopen takes Only through the review gate again, without its agent. With
	// Overrule, a person's approval stands in for the review.
	Reopen   bool
	Overrule *gate.Overrule
}

// Defaults are the options of a plain belay run.
func Defaults() Options {
	return Options{RunMode: task.RunMode{Jobs: 1}, MaxFailures: 3, RetryWait: 10 * time.Second, TaskTimeout: 2 * time.Hour}
}

// Observer follows a run. Its methods may be called from several goroutines.
type Observer interface {
	// Starting is called once the checks have passed, with those that warn.
	Starting(opts Options, settings *config.Config, warnings []Finding)
	Event(journal.Event)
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
