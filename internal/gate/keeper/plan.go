package keeper

import (
	"context"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/publish"
)

// planner works out what the waiting pushes would send, once for the guards and the review.
type planner struct {
	// plan is the one that the guards have read. Nothing else is reviewed or sent.
	plan []*gate.Delivery
}

func (p *planner) planFor(ctx context.Context, a *attempt.Attempt, state *gate.State) (_ []*gate.Delivery, err error) {
	var rejected approval.Rejections
	if a.Gated {
		if rejected, err = a.Run.Approvals.Rejections(); err != nil {
			return nil, err
		}
	}
	p.plan, err = publish.Plan(ctx, state, rejected)
	return p.plan, err
}

func (k *on) Pushes(ctx context.Context) ([]*gate.Delivery, error) {
	return k.planFor(ctx, k.a, k.a.Gate)
}
