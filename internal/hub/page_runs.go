package hub

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/belay-run/belay/internal/app/history"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/task"
)

type runView struct {
	*status.Run
	ID       task.RunID
	Timeline timeline
	// Diff is the address of its diff, which changes as tasks end.
	Diff string
}

// runOf is nil for the id 0 if no run has worked on a task.
func runOf(v *visit, id task.RunID, attempts int) (*runView, error) {
	run, err := v.project.Status.Run(v.ctx, id, attempts)
	if run == nil || err != nil {
		return nil, err
	}
	var versions []seen.Version
	for _, t := range run.Tasks {
		versions = append(versions, t.Version)
	}
	view := &runView{Run: run, ID: run.Run, Timeline: timelineOf(run.Attempts)}
	view.Diff = v.place().URL("/diff", "run", fmt.Sprint(view.ID), "as", string(seen.Of(versions)))
	return view, nil
}

type runPage struct{ Run *runView }

func loadRun(r *http.Request, v *visit) (runPage, error) {
	id, err := number("a run's id", r.PathValue("id"))
	if err == nil && id == 0 {
		err = fault.NotFound.Errorf("there is no run 0")
	}
	if err != nil {
		return runPage{}, err
	}
	run, err := runOf(v, task.RunID(id), maxAttempts)
	return runPage{run}, err
}

type historyView struct {
	Repository bool
	Entries    []history.Entry
	// Last is the index of the newest entry that is not undone. Redoes says that some entry is, in part or whole.
	Last   int
	Redoes bool
}

func loadHistory(_ *http.Request, v *visit) (view historyView, err error) {
	if view.Repository, err = v.project.Status.InRepository(v.ctx); !view.Repository {
		return view, err
	}
	view.Entries, err = v.project.History.List(v.ctx)
	view.Last = slices.IndexFunc(view.Entries, func(e history.Entry) bool { return !e.Undone })
	view.Redoes = slices.ContainsFunc(view.Entries, func(e history.Entry) bool {
		return e.Undone || slices.ContainsFunc(e.Tasks, func(t history.Task) bool { return t.Undone })
	})
	return view, err
}
