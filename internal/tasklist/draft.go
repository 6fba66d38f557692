// Package tasklist reads lists of tasks as people write them, in Markdown, YAML or JSON,
// and checks that a list can be added to a project as a whole.
package tasklist

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// MaxTasks is the most that one list may hold.
const MaxTasks = 1000

// Draft is a task that has no id yet.
type Draft struct {
	Title       string `json:"title"`
	Description string `json:"description"`
	// Priority is nil for the default.
	Priority *int `json:"priority"`
	// DependsOn has positions in the draft's own list, from 1.
	DependsOn []int `json:"depends_on"`
	// Settings are the task's own. Only a person's file gives any, and never a planner.
	Settings []config.Change `json:"-"`
	// After has tasks of the project that the draft depends on, and Source is where it was read. Only an import gives them.
	After  []task.ID      `json:"-"`
	Source *record.Source `json:"-"`
}

// Task is the draft without its dependencies, which need ids.
func (d Draft) Task() *record.Task {
	t := &record.Task{Title: strings.TrimSpace(d.Title), Description: d.Description, Priority: record.DefaultPriority}
	t.ImportedFrom = d.Source
	if d.Priority != nil {
		t.Priority = *d.Priority
	}
	for _, change := range d.Settings {
		t.Set(string(change.Key.Name), change.Value)
	}
	return t
}

// Check refuses drafts that cannot all be added, and names the first by its position.
func Check(drafts []Draft) error {
	if i, err := firstBad(drafts); err != nil {
		return fault.Usage.Errorf("task %d of the list: %w", i+1, err)
	}
	return nil
}

// firstBad returns the index of a draft that keeps the list from being added, and why.
func firstBad(drafts []Draft) (index int, err error) {
	if len(drafts) > MaxTasks {
		return MaxTasks, fmt.Errorf("a list holds at most %d tasks; split it", MaxTasks)
	}
	for i, d := range drafts {
		if err := d.Task().Validate(); err != nil {
			return i, err
		}
		for _, position := range d.DependsOn {
			if position < 1 || position > len(drafts) {
				return i, fmt.Errorf("it depends on task %d, and the list has tasks 1 to %d", position, len(drafts))
			}
		}
	}
	cycle := findCycle(drafts)
	if cycle == nil {
		return 0, nil
	}
	// The message starts and ends with the task of the cycle that comes first in the list.
	first := slices.Index(cycle, slices.Min(cycle))
	var titles []string
	for _, i := range slices.Concat(cycle[first:], cycle[:first+1]) {
		titles = append(titles, quote(drafts[i].Title))
	}
	return cycle[first], fmt.Errorf("the dependencies form a cycle (%s); leave one of them out", strings.Join(titles, " → "))
}

// findCycle returns the indexes of drafts that each depend on the next, and the last on the first, or nil.
// It follows each dependency once.
func findCycle(drafts []Draft) []int {
	entered := make([]bool, len(drafts))
	finished := make([]bool, len(drafts))
	var path []int
	var walk func(i int) []int
	walk = func(i int) []int {
		switch {
		case finished[i]:
			return nil
		case entered[i]:
			return path[slices.Index(path, i):]
		}
		entered[i] = true
		path = append(path, i)
		for _, position := range drafts[i].DependsOn {
			if cycle := walk(position - 1); cycle != nil {
				return cycle
			}
		}
		finished[i] = true
		path = path[:len(path)-1]
		return nil
	}
	for i := range drafts {
		if cycle := walk(i); cycle != nil {
			return cycle
		}
	}
	return nil
}

func quote(s string) string { return `"` + text.Line(s, 60) + `"` }

// Preview is the tasks that drafts would become in an empty project.
func Preview(drafts []Draft) []*record.Task {
	tasks := make([]*record.Task, len(drafts))
	for i, d := range drafts {
		t := d.Task()
		t.ID = task.ID(i + 1)
		t.Status = task.Pending
		// Empty lists, so that JSON shows [] and not null.
		t.DependsOn = []task.ID{}
		t.Describe()
		for _, position := range d.DependsOn {
			t.DependsOn = append(t.DependsOn, task.ID(position))
		}
		tasks[i] = t
	}
	return tasks
}
