package hub

import (
	"io"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
)

type oneDecision struct {
	ID task.DecisionID `path:"id" minimum:"1"`
}

type resolution struct {
	Answer task.Answer `json:"answer" enum:"recover,retry,discard"`
}

type oneSnapshot struct {
	Ref string `query:"ref" required:"true" minLength:"1"`
	PatchQuery
}

type restoration struct {
	Ref    string `json:"ref" minLength:"1"`
	Branch string `json:"branch,omitempty" doc:"A new branch to put it on, in place of the working tree"`
}

func (h *Hub) addSavedRoutes() {
	route(h, "GET /api/decisions", access.ProjectRead, "List the open decisions", func(v *visit, _ *none) ([]*record.Decision, error) {
		return list(v.project.Saved.Decisions(v.ctx))
	})
	route(h, "GET /api/decisions/{id}", access.ProjectRead, "Show a decision", func(v *visit, in *oneDecision) (*record.Decision, error) {
		return v.project.Saved.Decision(v.ctx, in.ID)
	})
	route(h, "GET /api/decisions/{id}/diff", access.ProjectRead, "Read the changes that a decision is about",
		func(v *visit, in *struct {
			ID task.DecisionID `path:"id" minimum:"1"`
			PatchQuery
		}) (patch, error) {
			d, err := v.project.Saved.Decision(v.ctx, in.ID)
			if err != nil {
				return patch{}, err
			}
			return in.read(func(w io.Writer) error { return v.project.Saved.WriteDecisionDiff(v.ctx, w, d) })
		})
	route(h, "POST /api/decisions/{id}/resolve", access.DecisionChange, "Answer a decision", func(v *visit, in *struct {
		ID   task.DecisionID `path:"id" minimum:"1"`
		Body resolution
	}) (api.Done, error) {
		return api.DoneOf(v.project.Saved.Resolve(v.ctx, in.ID, in.Body.Answer, false))
	})
	route(h, "GET /api/saved", access.ProjectRead, "List the recovery refs", func(v *visit, _ *none) ([]salvage.Saved, error) {
		return list(v.project.Saved.List(v.ctx, false))
	})
	route(h, "GET /api/saved/diff", access.ProjectRead, "Read what a snapshot holds", func(v *visit, in *oneSnapshot) (patch, error) {
		contents, err := v.project.Saved.Contents(v.ctx, in.Ref)
		if err != nil {
			return patch{}, err
		}
		return in.read(func(w io.Writer) error { return contents.WriteDiff(v.ctx, w) })
	})
	route(h, "POST /api/saved/restore", access.DecisionChange, "Restore a snapshot", func(v *visit, in *struct{ Body restoration }) (api.Done, error) {
		return api.DoneOf(v.project.Saved.Restore(v.ctx, in.Body.Ref, in.Body.Branch, false))
	})
}
