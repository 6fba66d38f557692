package hub

import (
	"cmp"
	"io"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app/history"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
)

// maxAttempts bounds those that a run lists.
const maxAttempts = 1000

type undoRequest struct {
	Run    task.RunID `json:"run,omitempty" minimum:"0" doc:"With neither a run nor a task, it is the last run or turn"`
	Task   task.ID    `json:"task,omitempty" minimum:"0"`
	DryRun bool       `json:"dry_run,omitempty" doc:"Only say what would change. Conflicts are then no error"`
	Force  bool       `json:"force,omitempty" doc:"Save later changes that conflict, and overwrite them"`
}

// undone is an outcome, with what a person should know of it.
type undone struct {
	*history.Outcome
	Message string `json:"message,omitempty"`
}

func (h *Hub) addHistoryRoutes() {
	route(h, "GET /api/runs/{id}", access.ProjectRead, "Show a run's attempts, tasks and cost", func(v *visit, in *struct {
		ID task.RunID `path:"id" minimum:"1"`
	}) (*status.Run, error) {
		return v.project.Status.Run(v.ctx, in.ID, maxAttempts)
	})
	route(h, "GET /api/runs/{id}/diff", access.ProjectRead, "Read what a run changed", func(v *visit, in *struct {
		ID task.RunID `path:"id" minimum:"1"`
		PatchQuery
	}) (patch, error) {
		return in.read(func(w io.Writer) error { return v.project.Output.WriteRunDiff(v.ctx, w, in.ID) })
	})
	route(h, "GET /api/report", access.ProjectRead, "Report on a run, as belay report does", func(v *visit, in *struct {
		Run task.RunID `query:"run" minimum:"0" doc:"Without one, the latest"`
	}) (*api.Report, error) {
		report, err := v.project.Status.Report(v.ctx, in.Run)
		if err != nil {
			return nil, err
		}
		return api.ReportOf(report, v.project.Command()), nil
	})
	route(h, "GET /api/history", access.ProjectRead, "List the runs and turns that can be undone", func(v *visit, _ *none) ([]history.Entry, error) {
		return v.project.History.List(v.ctx)
	})
	route(h, "POST /api/undo", access.HistoryUndo, "Take back a run or a task", func(v *visit, in *struct{ Body *undoRequest }) (undone, error) {
		return takeBack(v, undo.Undo, *cmp.Or(in.Body, &undoRequest{}))
	})
	route(h, "POST /api/redo", access.HistoryUndo, "Take back the last undo", func(v *visit, in *struct{ Body *undoRequest }) (undone, error) {
		return takeBack(v, undo.Redo, *cmp.Or(in.Body, &undoRequest{}))
	})
}

func takeBack(v *visit, kind undo.Kind, r undoRequest) (undone, error) {
	do := v.project.History.Undo
	switch {
	case r.Run != 0 && r.Task != 0:
		return undone{}, fault.Usage.Errorf("name a run or a task, and not both")
	case kind == undo.Redo && (r.Run != 0 || r.Task != 0):
		return undone{}, fault.Usage.Errorf("only the last undo can be redone, so name no run and no task")
	case kind == undo.Redo:
		do = v.project.History.Redo
	}
	o, err := do(v.ctx, history.Request(r))
	if r.DryRun && o != nil && len(o.Conflicts) > 0 {
		err = nil
	}
	if err != nil || r.DryRun {
		return undone{Outcome: o}, err
	}
	message := "Undid " + o.What + "."
	if o.Kind == undo.Redo {
		message = "Redid " + o.What + "."
	}
	if len(o.Reverted) > 0 {
		message += " " + text.Names(o.Reverted) + " got a revert commit, which is for you to push."
	}
	if len(o.Saved) > 0 {
		message += " What was overwritten is under Saved work."
	}
	if o.Trash != "" {
		message += " What was in the way is in " + o.Trash + "."
	}
	if len(o.Unseen) > 0 {
		message += " " + text.Names(o.Unseen) + " is still as the agent left it."
	}
	return undone{o, message}, nil
}
