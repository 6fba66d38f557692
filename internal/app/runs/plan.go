package runs

import (
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/engine/planner"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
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
func (h Handler) Plan(ctx context.Context, how Planning, observer engine.Observer) (tasks []*record.Task, err error) {
	settings, err := h.BeginChange(ctx)
	if err != nil {
		return nil, err
	}
	var goal []config.Change
	if how.Goal != "" {
		goal, err = config.Parse(map[config.Name]string{config.Goal: how.Goal})
	}
	existing, listErr := store.Read(ctx, h.Home.Store, (*store.Tx).Tasks)
	err = errors.Join(err, listErr, settings.With(goal...))
	waiting := slices.ContainsFunc(existing, func(t *record.Task) bool { return t.Status == task.Pending && t.Wraps == nil })
	switch {
	case err != nil:
		return nil, err
	case settings.Goal == "":
		return nil, fault.Usage.Errorf(`the project has no goal to plan for; give one with: belay plan "GOAL"`)
	case !how.DryRun && !how.Add && waiting:
		return nil, fault.Refused.Errorf("tasks are waiting already (see: belay task list); to plan more beside them, add --add")
	}
	drafts, err := h.makePlan(ctx, settings, observer)
	if err != nil {
		return nil, err
	}
	if !how.DryRun {
		if err := h.Home.Configure(ctx, goal); err != nil {
			return nil, err
		}
		return h.Tasks.AddAll(ctx, drafts)
	}
	return tasklist.Preview(drafts), nil
}

func (h Handler) makePlan(ctx context.Context, settings *config.Config, observer engine.Observer) ([]tasklist.Draft, error) {
	run, err := attempt.OpenRun(ctx, h.Home.As(""))
	if err != nil {
		return nil, err
	}
	run.Observe = observer.Progress
	if run.Fence, err = fence.Open(ctx, h.Home.Dir, settings, run.Checkout); err != nil {
		return nil, err
	}
	var mode task.RunMode
	if err := preflight.ChooseExecutor(h.Home.Dir, settings, &mode, false); err != nil {
		return nil, err
	}
	if mode.Executor == task.Host {
		if finding := preflight.Agent(ctx, "agent", settings.Coder()); finding.Level != preflight.OK {
			return nil, fault.Usage.Errorf("%s", finding.Detail)
		}
	}
	return planner.Plan(ctx, run, settings, mode.Executor)
}
