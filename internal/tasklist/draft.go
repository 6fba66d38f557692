// Package tasklist reads lists of tasks as people write them: in Markdown, YAML or JSON.
package tasklist

import (
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/fault"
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
}

// Task is the draft without its dependencies, which need ids.
func (d Draft) Task() *task.Task {
	t := &task.Task{Title: strings.TrimSpace(d.Title), Description: d.Description, Priority: task.DefaultPriority}
	if d.Priority != nil {
		t.Priority = *d.Priority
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

func firstBad(drafts []Draft) (index int, err error) {
	if len(drafts) > MaxTasks {
		return MaxTasks, fmt.Errorf("a list holds at most %d tasks; split it", MaxTasks)
	}
	graph := map[task.ID][]task.ID{}
	for i, d := range drafts {
		if err := d.Task().Validate(); err != nil {
			return i, err
		}
		for _, position := range d.DependsOn {
			if position < 1 || position > len(drafts) {
				return i, fmt.Errorf("it depends on task %d, and the list has tasks 1 to %d", position, len(drafts))
			}
			graph[task.ID(i+1)] = append(graph[task.ID(i+1)], task.ID(position))
		}
	}
	for i := range drafts {
		if cycle := task.Cycle(task.ID(i+1), graph); cycle != nil {
			titles := make([]string, len(cycle))
			for n, position := range cycle {
				titles[n] = quote(drafts[position-1].Title)
			}
			return i, fmt.Errorf("the dependencies form a cycle (%s); leave one of them out", strings.Join(titles, " → "))
		}
	}
	return 0, nil
}

func quote(s string) string { return `"` + text.Line(s, 60) + `"` }

// Preview is the tasks that drafts would become in an empty project.
func Preview(drafts []Draft) []*task.Task {
	tasks := make([]*task.Task, len(drafts))
	for i, d := range drafts {
		tasks[i] = d.Task()
		tasks[i].ID, tasks[i].Status = task.ID(i+1), task.Pending
		tasks[i].DependsOn, tasks[i].Notes, tasks[i].Guidance = []task.ID{}, []string{}, []string{}
		for _, position := range d.DependsOn {
			tasks[i].DependsOn = append(tasks[i].DependsOn, task.ID(position))
		}
	}
	return tasks
}
