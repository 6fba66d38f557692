// Package plan has a model split a goal into tasks.
package plan

import (
	"context"
	_ "embed" // For the prompt.
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/tasklist"
	"github.com/belay-run/belay/internal/text"
)

const (
	// MaxTasks is the most that one plan holds.
	MaxTasks = 50
	// tries is how often the model is asked, and maxListed how many existing tasks it is told of.
	tries, maxListed = 2, 200
)

//go:embed plan.tmpl
var prompt string

// Brief is what the planner is told.
type Brief struct {
	Goal, Instructions, Check string
	Existing                  []*task.Task
}

// Make asks for a plan, and once more with the fault if the answer holds none.
func Make(ctx context.Context, b Brief, ask func(ctx context.Context, turn int, prompt string) (string, error)) ([]tasklist.Draft, error) {
	form := template.Must(template.New("").Funcs(template.FuncMap{"line": func(s string) string { return text.Line(s, 200) }}).Parse(prompt))
	b.Existing = b.Existing[max(0, len(b.Existing)-maxListed):]
	var fault error
	for turn := 1; turn <= tries; turn++ {
		var question strings.Builder
		if err := form.Execute(&question, struct {
			Brief
			Most  int
			Fault error
		}{b, MaxTasks, fault}); err != nil {
			return nil, err
		}
		answer, err := ask(ctx, turn, question.String())
		if err != nil {
			return nil, err
		}
		var drafts []tasklist.Draft
		if drafts, fault = Read(answer); fault == nil {
			return drafts, nil
		}
	}
	// The fault is the model's, whatever kind it has.
	return nil, errors.New("the planner's answer could not be used: " + fault.Error())
}

// opening matches where a plan, or a bare list of tasks, may start.
var opening = regexp.MustCompile(`(?m)\{\s*"tasks"\s*:|^\s*\{|^\s*\[\s*\{`)

// Read finds the last plan in an answer, bare or in a code fence.
func Read(answer string) ([]tasklist.Draft, error) {
	for _, at := range slices.Backward(opening.FindAllStringIndex(answer, -1)) {
		var plan struct{ Tasks []tasklist.Draft }
		rest := strings.TrimSpace(answer[at[0]:])
		decoder, bare := json.NewDecoder(strings.NewReader(rest)), rest[0] == '['
		var err error
		if bare {
			err = decoder.Decode(&plan.Tasks)
		} else {
			err = decoder.Decode(&plan)
		}
		switch {
		case err != nil && strings.HasPrefix(strings.TrimLeft(rest, "{ \t\r\n"), `"tasks"`):
			// An earlier object is a draft that the model has replaced.
			return nil, fmt.Errorf("its JSON is broken (%w)", err)
		case err != nil || plan.Tasks == nil:
		case len(plan.Tasks) == 0 || plan.Tasks[0].Title == "TITLE":
			return nil, errors.New("it lists no task")
		case len(plan.Tasks) > MaxTasks:
			return nil, fmt.Errorf("it has over %d tasks", MaxTasks)
		default:
			return plan.Tasks, tasklist.Check(plan.Tasks)
		}
	}
	return nil, errors.New(`it has no JSON object with "tasks"`)
}
