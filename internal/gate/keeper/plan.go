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
	// plan is the one that the guards have read, until the review takes it.
	plan  []*gate.Delivery
	ready bool
}

func (p *planner) make(ctx context.Context, a *attempt.Attempt, state *gate.State) (_ []*gate.Delivery, err error) {
	var rejected approval.Rejections
	if a.Gated {
		if rejected, err = a.Run.Approvals.Rejections(); err != nil {
			return nil, err
		}
	}
	p.plan, err = publish.Plan(ctx, state, rejected)
	p.ready = err == nil
	return p.plan, err
}

func (k *on) Pushes(ctx context.Context) ([]*gate.Delivery, error) { return k.make(ctx, k.a, k.a.Gate) }

// takePlan returns the plan that the guards have just read, or else a new one.
func (k *on) takePlan(ctx context.Context) (plan []*gate.Delivery, err error) {
	if plan = k.plan; !k.ready {
		plan, err = k.Pushes(ctx)
	}
	k.planner = planner{}
	return plan, err
}
