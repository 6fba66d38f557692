package deliver

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/task"
)

// push delivers work that is on the user's branch already. Only the pushes that the gate or a guard held are left to make.
type push struct{ publisher }

func (p push) Run(ctx context.Context, _ string) (attempt.Outcome, error) {
	passed := attempt.Passed(task.Deliver, p.a.State().Progress.Candidate)
	if p.verdict() == nil && len(p.a.Gate.Plan) == 0 {
		return passed, nil
	}
	refusals, err := p.publish(ctx, nil)
	if err != nil || refusals == "" {
		return passed, err
	}
	step := "review gate"
	if p.verdict() == nil {
		step = "guards"
	}
	return passed, p.refused("the work passed the "+step+", but was not delivered", refusals, task.PullAndRetry)
}

func (push) Release() {}

func (p push) Changed() bool { return p.a.Result.Report == nil || p.a.Result.Report.Changed() }

// Conclude puts finished commits on the ledger, so that a later push of belay's may carry them.
func (p push) Conclude(ctx context.Context, end attempt.End) (*Commits, error) {
	a, state := p.a, p.a.State()
	if a.Result.Report == nil || !state.Approved() || end.Status != task.Done && end.Reason != task.NotDelivered {
		return nil, nil
	}
	tip := cmp.Or(state.Progress.Candidate, a.Head())
	own := ownCommits(ctx, a, tip, "")
	err := a.Run.Approvals.Append(ctx, approval.Completion(a.Task.ID, p.verdict(), slices.Concat(own, a.Result.Report.Authors().Pulled)))
	if tip == a.Head() {
		return nil, err
	}
	// What follows the approved commit is somebody else's, made while belay was not running.
	if end.Status == task.Done {
		a.Notef("only %s was approved; what came after it was neither reviewed nor pushed", tip.Short())
	}
	return &Commits{Head: tip, Count: len(own)}, err
}
