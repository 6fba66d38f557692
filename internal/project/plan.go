package project

import (
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/run"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/tasklist"
)

// Planning says how a plan is made.
type Planning struct {
	// Goal, if set, becomes the project's.
	Goal string
	// DryRun stores nothing. Add plans although tasks are waiting.
	DryRun, Add bool
}

// Plan has the agent split the goal into tasks, and adds them. In a dry run, their ids are their positions.
func (p *Project) Plan(ctx context.Context, how Planning, observer run.Observer) (tasks []*record.Task, err error) {
	settings, err := p.settle(ctx)
	if err != nil {
		return nil, err
	}
	var goal []config.Change
	if how.Goal != "" {
		goal, err = config.Parse(map[config.Name]string{config.Goal: how.Goal})
	}
	existing, listErr := p.Tasks(ctx)
	switch err = errors.Join(err, listErr, settings.With(goal...)); {
	case err != nil:
		return nil, err
	case settings.Goal == "":
		return nil, fault.Usage.Errorf(`the project has no goal to plan for; give one with: belay plan "GOAL"`)
	case !how.DryRun && !how.Add && slices.ContainsFunc(existing, func(t *record.Task) bool { return t.Status == task.Pending && t.Wraps == nil }):
		return nil, fault.Refused.Errorf("tasks are waiting already (see: belay task list); to plan more beside them, add --add")
	}
	drafts, err := run.Plan(ctx, p.home, settings, observer)
	if err != nil {
		return nil, err
	}
	if !how.DryRun {
		if err := p.home.Configure(ctx, goal); err != nil {
			return nil, err
		}
		return p.AddTasks(ctx, drafts)
	}
	return tasklist.Preview(drafts), nil
}
