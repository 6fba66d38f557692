package hub

import (
	"errors"
	"net/http"
	"slices"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app/output"
	"github.com/belay-run/belay/internal/app/rerun"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/app/tasks"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

type transcriptView struct {
	tasks.Listed
	// Attempt is 0 for the latest. From is the address of the page that has only the transcript.
	Attempt int
	From    string
	Parts   []output.Part
}

func loadTranscript(r *http.Request, v *visit) (t transcriptView, err error) {
	if t.Task, err = taskOf(r, v); err != nil {
		return t, err
	}
	attempt := r.URL.Query().Get("attempt")
	if t.Attempt, err = number("attempt", attempt); err != nil {
		return t, err
	}
	t.From = v.place().URL("/tasks/"+t.ID.String()+"/transcript", "attempt", attempt)
	t.Parts, err = v.project.Output.TranscriptParts(v.ctx, t.ID, t.Attempt, maxTranscript)
	return t, err
}

// taskOf returns the task in a page's address, unless the request was offered for another version of it.
func taskOf(r *http.Request, v *visit) (*record.Task, error) {
	id, err := task.ParseID(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return v.taskAsSeen(id)
}

type taskView struct {
	transcriptView
	Repository    bool
	Provenance    *rerun.Traced
	Reproductions []record.Reproduction
	// NoReproduction is why the button is off, or "".
	NoReproduction string
	Spans          []spanBar
	Events         []journal.Event
	Decisions      []*record.Decision
	Cost           status.Cost
	Diff           diffView
}

func (h *Hub) loadTask(r *http.Request, v *visit) (t taskView, err error) {
	ctx, p := v.ctx, v.project
	if t.transcriptView, err = loadTranscript(r, v); err != nil {
		return t, err
	}
	var listed []tasks.Listed
	var spans []store.Span
	var errs [8]error
	listed, errs[0] = p.Tasks.Complete(ctx, t.Task)
	t.Provenance, errs[1] = p.Reruns.Provenance(ctx, t.ID)
	t.Repository, errs[2] = p.Status.InRepository(ctx)
	t.Reproductions, errs[3] = p.Reruns.Reproductions(ctx, t.ID)
	t.Events, errs[4] = v.events(store.EventSearch{Task: t.ID, Newest: true, Limit: pageSize})
	t.Decisions, errs[5] = p.Saved.Decisions(ctx)
	t.Cost, errs[6] = p.Status.Cost(ctx, t.ID)
	spans, errs[7] = p.Status.LatestAttempts(ctx, t.ID, pageSize)
	if err := errors.Join(errs[:]...); err != nil {
		return t, err
	}
	t.Listed, t.Spans = listed[0], timelineOf(spans).Bars
	t.Decisions = slices.DeleteFunc(t.Decisions, func(d *record.Decision) bool { return d.TaskID != t.ID })
	slices.Reverse(t.Reproductions)
	t.Diff = taskDiff(v, t.Task).files(0)
	t.NoReproduction = h.whyNotReproduce(v, t)
	return t, nil
}

func (h *Hub) whyNotReproduce(v *visit, t taskView) string {
	_, busy := h.reproducing.Load(reproduction{v.project.Root(), t.ID})
	switch {
	case !t.Repository:
		return "It takes a git repository."
	case t.Status != task.Done:
		return "Only a done task has a result to reproduce."
	case !t.Provenance.Reproducible:
		return "Its base or its result is not on record."
	case !v.role.May(access.RunStart):
		return "It takes an operator's token."
	case busy:
		return "A reproduction is under way."
	}
	if err := h.sandboxProblem(v.project); err != nil {
		return "No sandbox works here: " + text.Line(err.Error(), 600)
	}
	return ""
}

type reproductionView struct {
	record.Reproduction
	// Outdated says that the task has another result by now, or none.
	Outdated bool
	Said     string
	Diff     diffView
}

func loadReproduction(r *http.Request, v *visit) (view reproductionView, err error) {
	id, err := number("a reproduction's id", r.PathValue("id"))
	if err != nil {
		return view, err
	}
	if view.Reproduction, err = v.project.Reruns.Reproduction(v.ctx, id); err != nil {
		return view, err
	}
	t, err := v.project.Tasks.Get(v.ctx, view.TaskID)
	if err != nil {
		return view, err
	}
	view.Outdated, view.Diff = !t.IsOfResult(view.StartedAt), reproductionDiff(v, view.Reproduction).files(0)
	view.Said, err = v.project.Reruns.Transcript(view.Reproduction, maxTranscript)
	return view, err
}
