package hub

import (
	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/app/runs"
	"github.com/belay-run/belay/internal/outgoing"
	"github.com/belay-run/belay/internal/text"
)

type approval struct {
	Reason string `json:"reason" pattern:"\\S" patternDescription:"more than spaces" maxLength:"2000"`
}

// approved is the delivery that goes on in the background, with all that it covers.
type approved struct {
	runs.Launched
	Outgoing *outgoing.List `json:"outgoing"`
}

func (h *Hub) addReviewRoutes() {
	route(h, "POST /api/tasks/{id}/review/retry", access.RunStart, "Repeat a task's review or delivery", func(v *visit, in *oneTask) (runs.Launched, error) {
		return v.project.Runs.StartRetry(v.ctx, in.ID)
	})
	route(h, "GET /api/tasks/{id}/outgoing", access.ProjectRead, "List what an approval would merge and publish",
		func(v *visit, in *oneTask) (*outgoing.List, error) { return v.project.Runs.Outgoing(v.ctx, in.ID) })
	route(h, "POST /api/tasks/{id}/review/approve", access.ReviewOverrule, "Overrule a guard or a review; If-Match takes the version of what is outgoing",
		func(v *visit, in *onTask[approval]) (approved, error) {
			launched, list, err := v.project.Runs.StartApproval(v.ctx, in.ID, text.Safe(in.Body.Reason))
			return approved{launched, list}, err
		})
}
