package keeper

import (
	"cmp"
	"context"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// CheckReopen explains why a task cannot go through the gate again.
func CheckReopen(ctx context.Context, run *attempt.Run, t *record.Task, overrules bool) error {
	checkout := run.Checkout
	switch {
	case t.Reason == task.ReviewBypassed:
		return fault.Refused.Errorf("task %d got past the review gate, and may be unfinished; go on with: belay task reset %[1]d", t.ID)
	case !t.Reason.AtGate() && t.Next().Action != "":
		refusal := fault.Refused.Errorf("task %d is %s: the review gate is not holding it back, and nor is a guard", t.ID, t.Outcome())
		return t.Next().To("go on with").Mends(refusal)
	case !t.Reason.AtGate():
		return fault.Refused.Errorf("task %d is %s: the review gate is not holding it back, and nor is a guard", t.ID, t.Outcome())
	case !t.Reopens():
		return fault.Refused.Errorf("task %d was set aside or its work is gone, with its held pushes dropped; run it again with: belay task reset %[1]d", t.ID)
	}
	if err := (decision.Handler{Home: run.Home}).RefuseHalfAside(ctx, t); err != nil {
		return err
	}
	if checkout != nil && t.Work.Commits > 0 {
		if err := checkStillThere(ctx, checkout, t); err != nil {
			return err
		}
	}
	if !overrules {
		return nil
	}
	if t.Reason == task.Guarded {
		return checkUnmoved(ctx, checkout, t)
	}
	if t.Reason == task.NotDelivered || len(t.Gate.Tips) == 0 {
		return fault.Refused.Errorf("task %d has no verdict to overrule; go on with: belay review retry %[1]d", t.ID)
	}
	if t.Place.Isolation == task.OwnWorktree && t.Place.Worktree == "" {
		t.Gate.MoveTo(checkout)
	}
	moved, _, err := gate.CompareTips(ctx, t.Gate.Tips)
	if moved && err == nil {
		err = fault.Refused.Errorf("task %d's commits have changed since its review, and an approval covers exact commits; first run: belay review retry %[1]d", t.ID)
	}
	return err
}

// checkUnmoved refuses if a task's branch is no longer at the commit that the guards have read.
func checkUnmoved(ctx context.Context, checkout *git.Repo, t *record.Task) error {
	if checkout == nil || t.Progress.Candidate == "" {
		return nil
	}
	branch := "HEAD"
	if t.Place.Isolation.Merges() {
		branch = string(git.BranchRef(t.Place.Branch))
	}
	tip, err := checkout.Resolve(ctx, branch)
	if err == nil && tip != t.Progress.Candidate {
		err = fault.Refused.Errorf("task %d's commits have changed since the guards read them, and an approval covers exact commits; "+
			"first run: belay review retry %[1]d", t.ID)
	}
	return err
}

// checkStillThere refuses if the commits that the gate stopped are no longer where they were.
func checkStillThere(ctx context.Context, checkout *git.Repo, t *record.Task) error {
	if t.Place.Isolation.Merges() {
		tip, err := checkout.Resolve(ctx, string(git.BranchRef(t.Place.Branch)))
		if tip == "" && err == nil {
			err = fault.Refused.Errorf("task %d's branch %s is gone; run it again with: belay task reset %[1]d", t.ID, t.Place.Branch)
		}
		return err
	}
	branch, err := checkout.Branch(ctx)
	if err != nil {
		return err
	}
	if t.Reason == task.Guarded && t.Work.On != "" && t.Work.On != branch {
		return fault.Refused.Errorf("task %d was stopped on another branch; first run: git switch %s", t.ID, t.Work.On)
	}
	if tips := cmp.Or(t.Gate, &gate.State{}).Tips; len(tips) > 0 && tips[0].Ref.Under(git.Branches) && tips[0].Ref != git.BranchRef(branch) {
		return fault.Refused.Errorf("task %d was reviewed on another branch; first run: git switch %s", t.ID, tips[0].Ref.Short())
	}
	head, err := checkout.Resolve(ctx, "HEAD")
	if err == nil && (head == t.Work.Base || !t.Work.Open) {
		err = fault.Refused.Errorf("task %d's commits are no longer on this branch; run it again with: belay task reset %[1]d", t.ID)
	}
	return err
}
