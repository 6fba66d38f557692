package workspace

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
)

// onBranch is the project's directory, switched to a branch of the task's own.
type onBranch struct{ projectDir }

func (b *onBranch) open(ctx context.Context) error {
	a := b.a
	crash.At(crash.PlaceRecorded)
	if _, err := makeBranch(ctx, a); err != nil {
		return err
	}
	// Unfinished work is taken up as it was left, in the middle of a rebase too.
	if operation, err := a.Repo.Operation(ctx); err != nil || a.Task.Work.Open && operation != "" {
		return err
	}
	if err := a.Repo.SwitchKeeping(ctx, a.Place.Branch, a.Private); err != nil {
		return unready(a, task.CannotSwitch, err, task.Git.With("status").To("see what is in the way"))
	}
	crash.At(crash.BranchSwitched)
	return nil
}

// Salvage looks for no commit of the user's once the work is approved. What follows an approval is belay's own merge, or is not delivered.
func (b *onBranch) Salvage(ctx context.Context) (work.Reading, error) {
	if b.a.State().Approved() {
		return b.hostDir.Salvage(ctx)
	}
	return b.projectDir.Salvage(ctx)
}

// Close goes back to the user's branch, unless the task's uncommitted work would come along.
func (b *onBranch) Close(ctx context.Context) {
	a := b.a
	if a.Run.Checkout == nil || a.Task.Work.Open && a.Result.Report.Outstanding() {
		return
	}
	if err := b.switchHome(ctx); err != nil {
		a.Notef("%s could not be checked out again: %v", a.Place.Home(), err)
		return
	}
	dropBranch(ctx, a)
}

// switchHome leaves the user on a branch that they have switched to meanwhile.
func (b *onBranch) switchHome(ctx context.Context) error {
	a := b.a
	branch, err := a.Run.Checkout.Branch(ctx)
	if report := a.Result.Report; err != nil || branch != a.Place.Branch && (report == nil || branch != report.Branch) {
		return err
	}
	return a.Run.Checkout.SwitchKeeping(ctx, a.Place.Home(), a.Private)
}

// makeBranch cuts the task's branch from its target, unless it has one. It returns the branch's tip.
func makeBranch(ctx context.Context, a *attempt.Attempt) (git.OID, error) {
	own, target := git.BranchRef(a.Place.Branch), git.BranchRef(a.Place.Target)
	refs, err := a.Run.Checkout.Refs(ctx, own, target)
	if err != nil {
		return "", err
	}
	at := git.Listing{Refs: refs}.At
	tip := cmp.Or(at(own), a.From, at(target))
	switch {
	case at(target) == "":
		cause := fmt.Errorf("it is to be merged into %s, which no longer exists", a.Place.Target)
		return "", unready(a, task.TargetGone, cause, task.Git.With("branch", a.Place.Target).To("make it again"))
	case at(own) != "" || !a.Task.Work.Open:
	case a.Place.Worktree != "":
		// The worktree's files go with that commit, and would undo what the target has gained.
		tip = cmp.Or(a.Task.Work.Head, a.Task.Work.Base)
	default:
		a.Notef("the branch %s was deleted, so the task starts afresh", a.Place.Branch)
		a.Task.Work, a.Task.Gate, a.Place.Merge = record.Work{Saved: a.Task.Work.Saved}, nil, nil
		a.Withdraw()
	}
	if at(own) == "" {
		if err := a.Run.Checkout.CreateRef(ctx, own, tip); err != nil {
			return "", err
		}
	}
	crash.At(crash.BranchMade)
	return tip, nil
}

// dropBranch deletes the task's branch if its target has all of it. The branch must be checked out nowhere.
func dropBranch(ctx context.Context, a *attempt.Attempt) {
	crash.At(crash.PlaceVacated)
	if a.Task.Work.Open {
		return
	}
	gone, err := salvage.DropBranch(ctx, a.Run.Checkout, a.Place.Branch, git.BranchRef(a.Place.Target))
	if err != nil {
		a.Notef("the branch %s could not be deleted: %v", a.Place.Branch, err)
	} else if !gone && a.Task.Status == task.Done {
		a.Notef("only %s was approved and merged; what came after it stays on the branch %s", a.Task.Progress.Candidate.Short(), a.Place.Branch)
	}
}
