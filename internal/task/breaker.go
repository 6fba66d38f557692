package task

import (
	"slices"
	"strings"
)

// breakAt is how many tasks in a row must fail alike.
const breakAt = 3

// Breaker notices tasks that fail for a cause which is not theirs. The zero value has seen none.
type Breaker struct {
	cause string
	tasks []ID
}

// Result is how a run has left a task, for the [Breaker].
type Result struct {
	ID     ID
	Title  string
	Reason Reason
	Why    string
	// Changed says that the task has left commits or uncommitted work. Inherited says that it would have ended so whatever it had changed.
	Changed, Inherited bool
	// Again says that the task has had an attempt before.
	Again bool
}

// suspect reports a failure that may not be the task's.
func (r Result) suspect() bool {
	switch r.Reason {
	case AgentExited, TimedOut, CheckFailed, UnfinishedTurn, ReviewUnavailable:
		return r.Inherited || !r.Changed && r.Reason != ReviewUnavailable
	case AgentFailed:
		// An agent that gives the same task up twice means it.
		return !r.Changed && !r.Again
	default:
		return false
	}
}

// Note takes the next result. Once enough tasks have failed alike, it returns all of them.
func (b *Breaker) Note(r Result) []ID {
	suspect := r.suspect()
	switch cause := r.cause(); {
	case suspect && cause == b.cause:
		b.tasks = append(b.tasks, r.ID)
	case len(b.tasks) >= breakAt:
		// The run is pausing, and tasks that were at work meanwhile may still fail alike.
		return nil
	case suspect:
		b.cause, b.tasks = cause, []ID{r.ID}
	default:
		*b = Breaker{}
	}
	if len(b.tasks) < breakAt {
		return nil
	}
	return slices.Clone(b.tasks)
}

// cause is the last line of the failure, without the words that introduce it and without the title.
func (r Result) cause() string {
	_, said, introduced := strings.Cut(r.Why, ": ")
	if !introduced {
		said = r.Why
	}
	lines := strings.Split(strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(said), "TASK_FAILED")), "\n")
	return string(r.Reason) + " " + Gist(strings.ReplaceAll(" "+lines[len(lines)-1]+" ", " "+r.Title+" ", " "))
}

// Gist is a message without what differs each time: any word with a digit, as times have, or of the length of a request's id.
func Gist(message string) string {
	const idLength = 16
	return strings.Join(slices.DeleteFunc(strings.Fields(message), func(word string) bool {
		return len(word) >= idLength && !strings.ContainsAny(word, "/.") || strings.ContainsAny(word, "0123456789")
	}), " ")
}
