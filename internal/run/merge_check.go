package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
	"github.com/belay-run/belay/internal/worktree"
)

// checkMerged moves the task's own branch to the merge and runs the check
// there, so that an agent who has to fix it finds it checked out.
func (a *attempt) checkMerged(ctx context.Context, merged git.OID) (fix string, err error) {
	if a.settings.Check == "" || merged == a.place.Checked {
		return "", nil
	}
	if err := a.checkOut(ctx, merged); err != nil {
		return "", err
	}
	failure, err := a.check(ctx, task.Merging)
	if err != nil || a.stopped() {
		return "", err
	}
	if failure == nil {
		a.place.Checked = merged
		return "", nil
	}
	return a.handBackMerge(ctx, work.MergeFailure{Check: failure, With: a.place.Target}, task.CheckFailed,
		fmt.Sprintf("merged with %s, %s", a.place.Target, failure))
}

// refresh brings a workspace's submodules and dependencies up to a merge.
func (a *attempt) refresh(ctx context.Context, from, to git.OID) error {
	deltas, err := a.repo.Deltas(ctx, from, to)
	if err == nil {
		a.note(mergequeue.Follow(ctx, a.checkout, a.repo, deltas)...)
		err = a.look(ctx)
	}
	if err == nil && a.place.Worktree != "" && worktree.ChangesDependencies(deltas) {
		err = a.setUp(ctx, a.log)
	}
	return err
}

// checkOut moves the task's branch to a merge, which takes over the approval.
// The record comes first: a kill in between then costs a review, and not the delivery.
func (a *attempt) checkOut(ctx context.Context, merged git.OID) error {
	before, approved := git.OID(a.result.Report.Head), a.place.Approved
	branch, err := a.repo.Branch(ctx)
	if err != nil {
		return err
	}
	if branch != a.result.Report.Branch || branch == a.place.Target {
		return errors.New("the task's branch is no longer checked out")
	}
	// A merge that is checked out and has not passed the check may be where a run was killed.
	if checked := a.place.Checked; checked != "" && checked != before && slices.Contains(a.place.Made, before) {
		if err := a.refresh(ctx, checked, before); err != nil {
			return err
		}
	}
	a.passApproval(approved, merged)
	if err = a.Update(ctx, a.save); err == nil {
		crash.At(crash.CheckoutRecorded)
		err = a.repo.FastForward(context.WithoutCancel(ctx), branch, merged)
	}
	if err != nil {
		a.passApproval(merged, approved)
		return fmt.Errorf("the merge could not be checked out: %w", err)
	}
	crash.At(crash.MergeCheckedOut)
	return a.refresh(ctx, before, merged)
}

func (a *attempt) passApproval(from, to git.OID) {
	a.place.Approved = to
	// The first tip is the workspace's own. A held push keeps the id that was reviewed.
	if g := a.gate.State; g != nil && len(g.Tips) > 0 && g.Tips[0].OID == from {
		g.Tips[0].OID = to
	}
}
