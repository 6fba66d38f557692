package hub

import (
	"cmp"
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app/features"
	"github.com/belay-run/belay/internal/app/runs"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// served is a project or a feature, by its value for ?project=.
type served struct {
	Key  string      `json:"key"`
	Path string      `json:"path"`
	Role access.Role `json:"role"`
}

// executorName is one of those that the pages offer, or "".
type executorName string

func (executorName) Schema(huma.Registry) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeString, Enum: []any{""}}
	for _, name := range task.Executors() {
		schema.Enum = append(schema.Enum, name)
	}
	return schema
}

type runRequest struct {
	Jobs      int          `json:"jobs,omitempty" minimum:"0" maximum:"256" doc:"Without it, as in the run before; so too executor"`
	Executor  executorName `json:"executor,omitempty"`
	Task      task.ID      `json:"task,omitempty" minimum:"0" doc:"Run only this task"`
	CostLimit float64      `json:"cost_limit,omitempty" minimum:"0" doc:"In USD"`
}

type stopRequest struct {
	AfterTask bool `json:"after_task,omitempty"`
}

type attemptQuery struct {
	Task  task.ID `query:"task" minimum:"0"`
	Limit int     `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

type eventQuery struct {
	Task   task.ID       `query:"task" minimum:"0"`
	Limit  int           `query:"limit" default:"100" minimum:"1" maximum:"1000"`
	Before int64         `query:"before" minimum:"0" doc:"The seq of the last event of the page before"`
	Topic  journal.Topic `query:"topic" enum:"problems,reviews,published,saved,runs,settings"`
	Search string        `query:"q" doc:"A part of the message; not for a viewer"`
}

// started is a run that goes on in the background, with what a person should know of it.
type started struct {
	runs.Launched
	Message string `json:"message,omitempty"`
}

func (h *Hub) addProjectRoutes() {
	route(h, "GET /api/projects", access.ProjectRead, "List the projects and features that the token is for",
		func(v *visit, _ *none) (all []served, _ error) {
			for _, g := range v.grants {
				features, err := g.Features.List(v.ctx)
				if err != nil {
					return nil, err
				}
				all = append(all, served{g.key, g.Root(), g.role})
				for _, f := range features {
					all = append(all, served{g.key + "/" + f.Slug, f.Root, g.role})
				}
			}
			return all, nil
		})
	route(h, "GET /api/status", access.ProjectRead, "Show where the project stands", func(v *visit, _ *none) (*api.Status, error) {
		s, err := api.StatusOf(v.project.Status.Status(v.ctx))
		if err == nil {
			v.project.Status.AddWorkers(v.ctx, s.Status)
		}
		return s, err
	})
	route(h, "GET /api/features", access.ProjectRead, "List the features", func(v *visit, _ *none) ([]features.Feature, error) {
		return list(v.Features.List(v.ctx))
	})
	route(h, "GET /api/events", access.ProjectRead, "List events, newest first", func(v *visit, in *eventQuery) ([]journal.Event, error) {
		return list(v.events(store.EventSearch{Task: in.Task, Topic: in.Topic, Search: in.Search, From: in.Before, Newest: true, Limit: in.Limit}))
	})
	route(h, "GET /api/attempts", access.ProjectRead, "List attempts, newest first", func(v *visit, in *attemptQuery) ([]store.Span, error) {
		return list(v.project.Status.LatestAttempts(v.ctx, in.Task, in.Limit))
	})
	route(h, "GET /api/cost", access.ProjectRead, "Sum the ledger", func(v *visit, in *struct {
		Task task.ID `query:"task" minimum:"0"`
	}) (status.Cost, error) {
		cost, err := v.project.Status.Cost(v.ctx, in.Task)
		cost.Entries, err = list(cost.Entries, err)
		return cost, err
	})
	route(h, "GET /api/needs", access.ProjectRead, "List what needs a person, in all the token's projects and features",
		func(v *visit, _ *none) ([]need, error) { return list(v.readAll().needs, nil) })
	route(h, "POST /api/run", access.RunStart, "Start a run, which outlives the hub", func(v *visit, in *struct{ Body *runRequest }) (started, error) {
		return startRun(v, cmp.Or(in.Body, &runRequest{}))
	})
	route(h, "POST /api/run/stop", access.RunStop, "Stop the run", func(v *visit, in *struct{ Body *stopRequest }) (runs.Stopped, error) {
		ctx, cancel := h.untilStopped()
		defer cancel()
		return v.project.Runs.Stop(ctx, in.Body != nil && in.Body.AfterTask)
	})
}

func startRun(v *visit, how *runRequest) (run started, err error) {
	s, err := v.project.Status.Status(v.ctx)
	if err != nil {
		return run, err
	} else if most := s.Settings.MaxJobs; most > 0 && how.Jobs > most {
		return run, fault.Refused.Errorf("%d tasks at a time are over max_concurrent_tasks; ask for at most %d", how.Jobs, most)
	}
	if why := s.NothingToRun(); why != "" {
		run.Message = "The run has no task to work on. " + why
	}
	run.Launched, err = v.project.Runs.StartRun(v.ctx, runs.Launch{
		Jobs: how.Jobs, Executor: string(how.Executor), Task: how.Task, CostLimit: how.CostLimit, MayUnconfine: v.role.May(access.SettingsChange),
	})
	return run, err
}

// untilStopped bounds the wait for a run or a task that has been asked to stop.
func (h *Hub) untilStopped() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(h.life, 2*time.Minute, fault.Refused.Errorf("it was asked to stop, and has not ended yet"))
}
