package task

import (
	"slices"
	"strings"
	"unicode"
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
	// Changed says that the task has left commits or uncommitted work.
	Changed bool
}

// Note takes the next result. Once enough tasks have failed alike and changed nothing, it returns all of them.
func (b *Breaker) Note(r Result) []ID {
	suspect := !r.Changed && slices.Contains([]Reason{AgentExited, AgentFailed, TimedOut, CheckFailed, UnfinishedTurn}, r.Reason)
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

// cause is the failure without what differs from task to task: the title, and any word with a digit, such as a time or a request's id.
func (r Result) cause() string {
	why := strings.ReplaceAll(" "+strings.Join(strings.Fields(r.Why), " ")+" ", " "+r.Title+" ", " ")
	words := slices.DeleteFunc(strings.Fields(why), func(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) })
	return string(r.Reason) + " " + strings.Join(words, " ")
}
