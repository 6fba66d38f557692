package task

import "time"

// Policy is how a run deals with attempts that leave their task unfinished.
type Policy struct {
	// MaxFailures is how many attempts in a row may leave their work uncommitted or unfinished.
	MaxFailures int
	// RetryWait is the time between two of them.
	RetryWait time.Duration
	// KeepGoing leaves a task whose retries are exhausted for the next run, instead of pausing for it.
	KeepGoing bool
	// HasDeadline says that the run ends at a set time, so that no outage need be given up before.
	HasDeadline bool
	// Attended says that a person leads the session, so that nothing is retried.
	Attended bool
}

// Streak counts a task's attempts in this run that ended alike in a row.
type Streak struct{ Aborts, Recoveries int }

// Ending is what [Retry] needs to know of the end of an attempt.
type Ending struct {
	Reason Reason
	// NeedsPerson says that another attempt cannot help: committing is impossible, or the agent is refused by its provider or its own settings.
	NeedsPerson bool
	// OnlyUnattributed says that the agent has seen, and left, just the changes that may be the user's.
	OnlyUnattributed bool
	// SpentShare says that the agent has used up its share of the run's limit. There may be more for it.
	SpentShare bool
	// Recoverable says that the agent died with uncommitted work, and the settings say to go on with that.
	Recoverable bool
}

// Next is what a run does after an attempt.
type Next int

// What a run can do next.
const (
	// GoOn takes whichever task can run, after the wait if there is one. That may be the same task.
	GoOn Next = iota
	// KeepWork answers the task's decision with recover, and then goes on.
	KeepWork
	// Postpone leaves the task for a later run.
	Postpone
	// PauseRun stops for a person.
	PauseRun
)

// Retry decides what follows an attempt, and how long the run waits first. The wait for a provider is that of its [Outage].
func Retry(s Streak, e Ending, p Policy) (Streak, Next, time.Duration) {
	switch {
	case p.Attended:
		return s, Postpone, 0
	case e.Reason == CostLimit && !e.SpentShare, e.Reason == ProviderUnavailable && e.NeedsPerson:
		return s, PauseRun, 0
	case e.Reason.CutsOff():
		return s, GoOn, 0
	case s.Exhausted(e, p):
		s.Aborts = 0
		if p.KeepGoing && !e.NeedsPerson {
			return s, Postpone, 0
		}
		return s, PauseRun, 0
	case e.aborted():
		s.Aborts++
		return s, GoOn, p.RetryWait
	}
	s.Aborts = 0
	if e.Recoverable {
		s.Recoveries++
		if s.Recoveries < p.MaxFailures {
			return s, KeepWork, p.RetryWait
		}
	}
	return s, GoOn, 0
}

// Exhausted reports whether e leaves work uncommitted or unfinished for the last time that the run allows.
func (s Streak) Exhausted(e Ending, p Policy) bool {
	return e.aborted() && !p.Attended && (e.NeedsPerson || e.OnlyUnattributed || s.Aborts+1 >= p.MaxFailures)
}

func (e Ending) aborted() bool { return e.Reason == UncommittedWork || e.Reason == UnfinishedTurn }
