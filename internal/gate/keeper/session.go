package keeper

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/publish"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/task"
)

// Live is a gate that can review a session's pushes while the session goes on.
type Live interface {
	Keeper
	// ReviewPushes reviews what the waiting pushes would publish, and nothing else. It reports whether they may go out.
	ReviewPushes(ctx context.Context) (bool, error)
	// Sent follows their delivery.
	Sent(ctx context.Context) error
}

func (k *on) ReviewPushes(ctx context.Context) (bool, error) {
	a := k.a
	if k.onlyRepeats(ctx) {
		a.Gate.Plan = k.plan
		return true, nil
	}
	r, err := k.judge(ctx, k.gatherPushes)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil || r == nil {
		return err == nil, err
	}
	if err := k.adoptVerdict(ctx, r); err != nil {
		return false, err
	}
	return r.Verdict.Approves() || r.Mode == task.Advisory, a.Save(ctx, k.record(journal.Reviewed, r, ""))
}

// onlyRepeats reports whether the pushes give more names to commits that the session has had approved, and do nothing else.
func (k *on) onlyRepeats(ctx context.Context) bool {
	policy := approval.Policy{Gate: k.a.Settings.Review.Gate(), Origin: approval.ByAgent}
	return k.a.Review != nil && k.a.Review.Verdict.Approves() && !slices.ContainsFunc(k.plan, func(d *gate.Delivery) bool {
		_, err := publish.Authorize(ctx, k.a.Run.Approvals, d, policy)
		return err != nil || d.Forced || d.OID == "" || len(d.Options) > 0 || !slices.Contains(k.sent, d.OID)
	})
}

func (k *on) gatherPushes(ctx context.Context) (_ *review.Change, err error) {
	a, g := k.a, k.a.Gate
	g.Commits, g.Plan = nil, k.plan
	if g.Tips, err = tipsOf(ctx, nil, g.Plan); err != nil {
		return nil, err
	}
	change, err := review.Gather(ctx, review.Scope{Project: a.Dir, Plan: g.Plan, MaxSize: a.Settings.Review.MaxSize})
	g.Commits = git.Names(change.Commits)
	return change, err
}

func (k *on) Sent(ctx context.Context) error {
	a := k.a
	var ended []gate.HeldPush
	for _, d := range a.Gate.Plan {
		if d.Status == gate.Delivered {
			k.sent = append(k.sent, d.Commit)
		}
		if d.Status == gate.Delivered || d.Status == gate.Dropped {
			ended = append(ended, d.HeldPush)
		}
	}
	a.Gate.Plan = nil
	if err := a.Hold.RecordSent(ended); err != nil {
		return err
	}
	// What belay has sent did not get past the hold.
	if err := k.mark(ctx, nil); err != nil {
		return err
	}
	return a.Save(ctx)
}
