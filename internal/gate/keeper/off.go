package keeper

import (
	"context"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

// off is a gate that is switched off. The only pushes that wait are a sandbox's, and those that a guard has kept back.
type off struct {
	a  *attempt.Attempt
	ws workspace.Workspace
	// dropped says that the gate held pushes when it was switched off.
	dropped bool
	planner
}

func switchOff(a *attempt.Attempt, ws workspace.Workspace) *off {
	was := a.Task.Gate
	if was == nil || was.Unreviewed {
		return passOn(a, ws)
	}
	if len(was.Held) > 0 {
		a.Notef("the review gate is off now: belay dropped the %s that it held", text.Count(len(was.Held), "push"))
	}
	a.Task.LeaveGate("the review gate was switched off")
	a.Review = a.Task.Review // The findings still explain the commits that were rejected.
	k := passOn(a, ws)
	k.dropped = len(was.Held) > 0
	return k
}

// passOn takes up the pushes that a guard has kept back, and has new ones guarded as they are made.
func passOn(a *attempt.Attempt, ws workspace.Workspace) *off {
	if a.Task.Gate != nil {
		a.Gate = a.Task.Gate
	}
	if a.Fresh {
		a.Gate.MoveTo(a.Repo)
	}
	a.Gate.Unreviewed = true
	if !ws.Confined() && (len(a.Settings.Guards.Off) < len(task.AllGuards()) || len(a.Gate.Held) > 0) {
		a.Hold = holdOf(a)
		a.Hold.Passing, a.Hold.Unreviewed = true, true
	}
	return &off{a: a, ws: ws}
}

func (k *off) Run(ctx context.Context, _ string) (_ attempt.Outcome, err error) {
	a := k.a
	if r := a.Review; r != nil && r.Verdict.Approves() {
		a.Review = nil // That approval was for other commits.
	}
	if !k.ready {
		_, err = k.Pushes(ctx)
	}
	a.Gate.Plan = k.plan
	return attempt.Passed(task.Review, a.Head()), err
}

func (k *off) TakePushes(_ context.Context, held []gate.HeldPush) error {
	if k.a.Hold != nil {
		k.a.Gate.Held = held
	}
	return nil
}

func (k *off) RereadPushes(ctx context.Context) error {
	if k.a.Hold == nil {
		return nil
	}
	held, err := k.ws.Pushes(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	return k.TakePushes(ctx, held)
}

func (k *off) Pushes(ctx context.Context) (_ []*gate.Delivery, err error) {
	held := k.a.Gate.Held
	if k.ws.Confined() {
		if held, err = k.ws.Pushes(ctx); err != nil {
			return nil, err
		}
	}
	return k.make(ctx, k.a, &gate.State{Held: held})
}

func (*off) Rearm(context.Context) error { return nil }

func (k *off) Facts(ctx context.Context) (task.Facts, error) {
	f, err := factsOfHead(ctx, k.a)
	// After a merge it is belay that pushes, so nothing is missing.
	f.Dropped = k.dropped && !k.a.Place.Isolation.Merges()
	return f, err
}

// factsOfHead compares the candidate with the commit that is checked out.
func factsOfHead(ctx context.Context, a *attempt.Attempt) (task.Facts, error) {
	head, candidate := a.Head(), a.State().Progress.Candidate
	if head == "" {
		return task.Facts{Lost: true}, nil
	}
	stands, err := a.Repo.Contains(ctx, head, candidate)
	return task.Facts{Moved: head != candidate, Lost: !stands}, err
}

// Plan is for a sandbox's task that goes on at its delivery. The store has no plan of its pushes.
func (k *off) Plan(ctx context.Context) (err error) {
	if !k.ready && k.ws.Confined() {
		k.a.Gate.Plan, err = k.Pushes(ctx)
	}
	return err
}
