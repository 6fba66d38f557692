package task

import (
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/fault"
)

// ID numbers a project's tasks from 1. A removed task's id is not used again.
type ID int

// ParseID reads an id as a person types it.
func ParseID(s string) (ID, error) {
	n, err := strconv.Atoi(strings.TrimPrefix(strings.TrimSpace(s), "#"))
	if err != nil || n < 1 {
		return 0, fault.Usage.Errorf("%q is not a task id; see the ids with: belay task list", s)
	}
	return ID(n), nil
}

func (id ID) String() string { return strconv.Itoa(int(id)) }

// Cycle returns a chain of dependencies that leads from id back to it, or nil.
func Cycle(id ID, dependsOn map[ID][]ID) []ID {
	visited := map[ID]bool{}
	var walk func(at ID) []ID
	walk = func(at ID) []ID {
		for _, next := range dependsOn[at] {
			if next == id {
				return []ID{at, id}
			}
			if !visited[next] {
				visited[next] = true
				if chain := walk(next); chain != nil {
					return append([]ID{at}, chain...)
				}
			}
		}
		return nil
	}
	return walk(id)
}

// Join writes ids with sep between them.
func Join(ids []ID, sep string) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.String()
	}
	return strings.Join(names, sep)
}

// RunID numbers a project's runs from 1.
type RunID int

// DecisionID numbers a project's decisions from 1.
type DecisionID int

// ParseDecisionID reads an id as a person types it.
func ParseDecisionID(s string) (DecisionID, error) {
	id, err := ParseID(s)
	if err != nil {
		return 0, fault.Usage.Errorf("%q is not a decision id; see the ids with: belay decision list", s)
	}
	return DecisionID(id), nil
}
