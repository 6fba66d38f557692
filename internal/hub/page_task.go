package hub

import (
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app/output"
	"github.com/belay-run/belay/internal/app/rerun"
	"github.com/belay-run/belay/internal/app/tasks"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

type transcriptView struct {
	tasks.Listed
	// Attempt is 0 for the latest.
	Attempt int
	Parts   []output.Part
}

func loadTranscript(r *http.Request, v *visit) (t transcriptView, err error) {
	id, err := task.ParseID(r.PathValue("id"))
	if err == nil {
		t.Task, err = v.project.Tasks.Get(v.ctx, id)
	}
	if err == nil {
		t.Attempt, err = number(r, "attempt")
	}
	if err == nil {
		t.Parts, err = v.project.Output.TranscriptParts(v.ctx, id, t.Attempt, maxTranscript)
	}
	return t, err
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
	Diff           diffView
}

func (h *Hub) loadTask(r *http.Request, v *visit) (t taskView, err error) {
	ctx, p := v.ctx, v.project
	if t.transcriptView, err = loadTranscript(r, v); err == nil {
		t.Provenance, err = p.Reruns.Provenance(ctx, t.ID)
	}
	if err != nil {
		return t, err
	}
	var spans []store.Span
	var errs [5]error
	t.Repository, errs[0] = p.Status.InRepository(ctx)
	t.Reproductions, errs[1] = p.Reruns.Reproductions(ctx, t.ID)
	t.Events, errs[2] = p.Status.LatestEvents(ctx, t.ID, 0, pageSize)
	t.Decisions, errs[3] = p.Saved.Decisions(ctx)
	spans, errs[4] = p.Status.LatestAttempts(ctx, t.ID, pageSize)
	t.Spans = timelineOf(spans).Bars
	t.Decisions = slices.DeleteFunc(t.Decisions, func(d *record.Decision) bool { return d.TaskID != t.ID })
	slices.Reverse(t.Reproductions)
	if len(t.Reproductions) > 0 {
		t.Reproduced = t.Reproductions[0].Verdict
	}
	var findings []task.Finding
	if t.Review != nil {
		findings = t.Review.Findings
	}
	t.Diff = viewOf("belay task diff "+t.ID.String(), func(w io.Writer) error { return p.Output.WriteDiff(ctx, w, t.ID) }, findings)
	t.NoReproduction = h.whyNotReproduce(v, t)
	return t, errors.Join(errs[:]...)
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
