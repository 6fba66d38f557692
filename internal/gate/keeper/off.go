package keeper

import (
	"context"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/publish"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

// off is a gate that is switched off.
type off struct {
	a  *attempt.Attempt
	ws workspace.Workspace
	// dropped says that the gate held pushes when it was switched off.
	dropped bool
}

func switchOff(a *attempt.Attempt, ws workspace.Workspace) off {
	was := a.Task.Gate
	if was != nil {
		if len(was.Held) > 0 {
			a.Notef("the review gate is off now: belay dropped the %s that it held", text.Count(len(was.Held), "push"))
		}
		a.Task.LeaveGate("the review gate was switched off")
		a.Review = a.Task.Review // The findings still explain the commits that were rejected.
	}
	return off{a: a, ws: ws, dropped: was != nil && len(was.Held) > 0}
}

func (k off) Run(context.Context, string) (attempt.Outcome, error) {
	if r := k.a.Review; r != nil && r.Verdict.Approves() {
		k.a.Review = nil // That approval was for other commits.
	}
	return attempt.Passed(task.Review, k.a.Head()), nil
}

func (off) TakePushes(context.Context, []gate.HeldPush) error { return nil }
func (off) RereadPushes(context.Context) error                { return nil }
func (off) Rearm(context.Context) error                       { return nil }

func (k off) Facts(ctx context.Context) (task.Facts, error) {
	head, candidate := k.a.Head(), k.a.State().Progress.Candidate
	if head == "" {
		return task.Facts{Lost: true}, nil
	}
	stands, err := k.a.Repo.Contains(ctx, head, candidate)
	// After a merge it is belay that pushes, so nothing is missing.
	dropped := k.dropped && !k.a.Place.Isolation.Merges()
	return task.Facts{Moved: head != candidate, Lost: !stands, Dropped: dropped}, err
}

// Plan is for a sandbox, whose pushes are held with or without a gate.
func (k off) Plan(ctx context.Context) error {
	held, err := k.ws.Pushes(ctx)
	if err != nil {
		return err
	}
	k.a.Gate.Plan, err = publish.Plan(ctx, &gate.State{Held: held}, nil)
	return err
}
