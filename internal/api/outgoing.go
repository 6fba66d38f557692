package api

import (
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/outgoing"
	"github.com/belay-run/belay/internal/text"
)

// Steps says in words what follows an approval.
func Steps(l *outgoing.List) (steps []string) {
	if l.MergesInto != "" {
		steps = append(steps, "merge into "+text.Path(l.MergesInto))
	}
	if l.PushesMerge && !slices.ContainsFunc(l.Pushes, func(push gate.Push) bool { return push.Ref.Short() == l.MergesInto }) {
		steps = append(steps, "push "+text.Path(l.MergesInto))
	}
	for _, push := range l.Pushes {
		steps = append(steps, "push "+push.String())
	}
	return steps
}

// Whose says whose a commit is, unless it is that of the task which is approved.
func Whose(l *outgoing.List, c outgoing.Commit) string {
	switch {
	case c.Task == l.Task:
		return ""
	case c.Task == 0:
		return "not this task's"
	case c.Rejected:
		return fmt.Sprintf("of task %d (%s), not approved", c.Task, c.Status)
	}
	return fmt.Sprintf("of task %d", c.Task)
}
