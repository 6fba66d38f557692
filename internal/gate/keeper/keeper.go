// Package keeper takes one attempt through the review gate. It watches the held pushes
// while the agent works, and is the pipeline's review step afterwards.
package keeper

import (
	"cmp"
	"context"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

// Keeper is the review gate of one attempt. A gate that is off is one that passes everything.
type Keeper interface {
	// Step reviews the candidate.
	attempt.Step
	// TakePushes keeps the pushes that wait. If one got past the hold, the error is an [attempt.End].
	TakePushes(ctx context.Context, held []gate.HeldPush) error
	// RereadPushes is TakePushes after something other than the agent has run.
	RereadPushes(ctx context.Context) error
	// Pushes works out what the waiting pushes would send. The review that follows goes by the same answer.
	Pushes(ctx context.Context) ([]*gate.Delivery, error)
	// Facts compares the repository with what was reviewed.
	Facts(ctx context.Context) (task.Facts, error)
	// Rearm readies the hold for more turns after the work has been approved.
	Rearm(ctx context.Context) error
}

// Open notes the state of every repository before the agent starts. With overrule, a person's approval stands in for the review.
func Open(ctx context.Context, a *attempt.Attempt, ws workspace.Workspace, overrule *gate.Overrule) (Keeper, error) {
	first := a.Task.Gate == nil || a.Task.Gate.Unreviewed
	if !a.Settings.Review.Enabled && (first || !a.Row.Reopened()) {
		return switchOff(a, ws), nil
	}
	if first {
		held := cmp.Or(a.Task.Gate, &gate.State{}).Held
		a.Task.Gate, a.Task.Review = &gate.State{Found: map[text.Raw]gate.Found{}, Held: held}, nil
	}
	if a.Fresh {
		a.Task.Gate.MoveTo(a.Repo)
	}
	k := adopt(a, ws)
	k.overrule = overrule
	if a.Row.Reopened() && a.Review != nil {
		k.rounds = a.Review.Rounds
	}
	if err := k.findRepos(ctx); err != nil {
		return nil, err
	}
	if first || a.Fresh {
		if err := k.noteInnerRepos(ctx); err != nil {
			return nil, err
		}
	}
	return k, k.mark(ctx, a.Row.Baseline)
}

// Recover takes over what a killed attempt has left at the gate.
func Recover(a *attempt.Attempt, ws workspace.Workspace) Keeper {
	if a.Task.Gate == nil || a.Task.Gate.Unreviewed {
		a.Review = a.Task.Review
		return passOn(a, ws)
	}
	return adopt(a, ws)
}

func adopt(a *attempt.Attempt, ws workspace.Workspace) *on {
	a.Gated, a.Gate, a.Review = true, a.Task.Gate, a.Task.Review
	a.Hold = holdOf(a)
	if a.Gate.Answers == nil {
		a.Gate.Answers = map[string]gate.Answer{}
	}
	return &on{a: a, ws: ws}
}

func holdOf(a *attempt.Attempt) *hold.Spec {
	return &hold.Spec{Dir: a.HoldDir(), Workspace: text.Raw(a.Dir), Own: a.Repo, Earlier: a.Gate.Held}
}
