// Package plan asks a model to split a goal into tasks, and reads the tasks from its answer.
package plan

import (
	"context"
	_ "embed" // For the prompt.
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/tasklist"
	"github.com/belay-run/belay/internal/text"
)

const (
	// MaxTasks is the most that one plan holds.
	MaxTasks = 50
	// maxTurns is how often the model is asked.
	maxTurns = 2
	// maxListed is how many of the existing tasks the prompt lists.
	maxListed = 200
)

//go:embed plan.tmpl
var prompt string

// Brief is what the planner is told.
type Brief struct {
	Goal, Instructions, Check string
	Existing                  []*record.Task
}

// promptData is what the prompt's template reads.
type promptData struct {
	Brief
	// Most is the most tasks that the plan may have.
	Most int
	// Fault is what was wrong with the previous answer, or nil.
	Fault error
}

// Make asks for a plan. If the answer cannot be used, it says why and asks once more.
func Make(ctx context.Context, b Brief, ask func(ctx context.Context, turn int, prompt string) (string, error)) ([]tasklist.Draft, error) {
	funcs := template.FuncMap{"line": func(s string) string { return text.Line(s, 200) }}
	tmpl := template.Must(template.New("").Funcs(funcs).Parse(prompt))
	b.Existing = b.Existing[max(0, len(b.Existing)-maxListed):]
	data := promptData{Brief: b, Most: MaxTasks}
	for turn := 1; turn <= maxTurns; turn++ {
		var question strings.Builder
		if err := tmpl.Execute(&question, data); err != nil {
			return nil, err
		}
		answer, err := ask(ctx, turn, question.String())
		if err != nil {
			return nil, err
		}
		drafts, err := Read(answer)
		if err == nil {
			return drafts, nil
		}
		data.Fault = err
	}
	// The error is not wrapped: the model's mistake must not count as the user's usage error.
	return nil, errors.New("the planner's answer could not be used: " + data.Fault.Error())
}

// planStart matches where a plan, or a bare list of tasks, may start.
var planStart = text.Pattern(`(?m)\{\s*"tasks"\s*:|^\s*\{|^\s*\[\s*\{`)

// Read finds the last plan in an answer, bare or in a code fence.
func Read(answer string) ([]tasklist.Draft, error) {
	for _, match := range slices.Backward(planStart().FindAllStringIndex(answer, -1)) {
		rest := strings.TrimSpace(answer[match[0]:])
		drafts, err := decode(rest)
		switch {
		case err != nil && strings.HasPrefix(strings.TrimLeft(rest, "{ \t\r\n"), `"tasks"`):
			// Do not fall back on an earlier plan, which the model has replaced with this one.
			return nil, fmt.Errorf("its JSON is broken (%w)", err)
		case err != nil || drafts == nil:
			continue // It is not a plan.
		case len(drafts) == 0 || drafts[0].Title == "TITLE": // TITLE is the prompt's own example.
			return nil, errors.New("it lists no task")
		case len(drafts) > MaxTasks:
			return nil, fmt.Errorf("it has over %d tasks", MaxTasks)
		default:
			return drafts, tasklist.Check(drafts)
		}
	}
	return nil, errors.New(`it has no JSON object with "tasks"`)
}

// decode reads the JSON value that s starts with: a list of tasks, or an object that has one under "tasks".
func decode(s string) ([]tasklist.Draft, error) {
	var plan struct{ Tasks []tasklist.Draft }
	var into any = &plan
	if s[0] == '[' {
		into = &plan.Tasks
	}
	err := json.NewDecoder(strings.NewReader(s)).Decode(into)
	return plan.Tasks, err
}
