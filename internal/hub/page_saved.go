package hub

import (
	"net/http"
	"slices"

	"github.com/belay-run/belay/internal/app/saved"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
)

type savedView struct {
	Decisions []*record.Decision
	Saved     []salvage.Saved
}

func loadSaved(_ *http.Request, v *visit) (s savedView, err error) {
	if s.Decisions, err = v.project.Saved.Decisions(v.ctx); err == nil {
		s.Saved, err = v.project.Saved.List(v.ctx, false)
	}
	slices.Reverse(s.Saved)
	return s, err
}

type snapshotView struct {
	*saved.Contents
	Diff diffView
}

func loadSnapshot(r *http.Request, v *visit) (s snapshotView, err error) {
	if s.Contents, err = v.project.Saved.Contents(v.ctx, r.URL.Query().Get("ref")); err == nil {
		s.Diff = snapshotDiff(v, s.Contents).files(0)
	}
	return s, err
}

type decisionView struct {
	*record.Decision
	Diff diffView
}

func loadDecision(r *http.Request, v *visit) (d decisionView, err error) {
	id, err := task.ParseDecisionID(r.PathValue("id"))
	if err == nil {
		d.Decision, err = v.project.Saved.Decision(v.ctx, id)
	}
	if err == nil {
		d.Diff = decisionDiff(v, d.Decision).files(0)
	}
	return d, err
}
