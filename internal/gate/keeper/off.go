package keeper

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

// off is a gate that is switched off. The only pushes that wait are a sandbox's, those for a pull request, and those that a guard has kept back.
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
	// Only belay adds to a pull request, and only after the check.
	waits := a.Task.Proposed.Live()
	if !ws.Confined() && (waits || len(a.Settings.Guards.Off) < len(task.AllGuards()) || len(a.Gate.Held) > 0) {
		a.Hold = holdOf(a)
		a.Hold.Passing, a.Hold.Unreviewed = !waits, true
	}
	return &off{a: a, ws: ws}
}

func (k *off) Run(context.Context, string) (attempt.Outcome, error) {
	a := k.a
	if r := a.Review; r != nil && r.Verdict.Approves() {
		a.Review = nil // That approval was for other commits.
	}
	a.Gate.Plan = k.plan
	return attempt.Passed(task.Review, a.Head()), nil
}

func (k *off) TakePushes(_ context.Context, held []gate.HeldPush) error {
	if k.a.Hold != nil {
		k.a.Gate.Held = held
	}
	return nil
}

func (k *off) RereadPushes(ctx context.Context) (err error) {
	// Only an agent pushes, so a task that a person has reopened has no new push.
	if k.a.Hold == nil || k.a.Row.Reopened() {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	held, err := k.ws.Pushes(ctx)
	if err == nil {
		k.a.Gate.Held, err = hold.Standing(ctx, held)
	}
	return err
}

func (k *off) Pushes(ctx context.Context) (_ []*gate.Delivery, err error) {
	held := k.a.Gate.Held
	if k.ws.Confined() {
		if held, err = k.ws.Pushes(ctx); err != nil {
			return nil, err
		}
	}
	return k.planFor(ctx, k.a, &gate.State{Held: held})
}

func (*off) Rearm(context.Context) error { return nil }

func (k *off) Facts(ctx context.Context) (task.Facts, error) {
	f, err := factsOfHead(ctx, k.a)
	if err != nil {
		return f, err
	}
	f.Blocked = slices.ContainsFunc(k.a.Gate.Plan, func(d *gate.Delivery) bool { return d.Blocked })
	if k.ws.Confined() {
		// The store has no plan of a sandbox's pushes, and a new one has to pass the guards.
		var held []gate.HeldPush
		held, err = k.ws.Pushes(ctx)
		f.Outdated = len(held) > 0
	}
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
