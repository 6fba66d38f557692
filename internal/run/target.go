package run

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Target is the branch that a run would merge into: the current one, unless
// that is a task's own, which is never a target.
func Target(ctx context.Context, h *home.Home, checkout *git.Repo) (string, error) {
	if checkout == nil {
		return "", fault.Usage.Errorf("worktrees and task branches need a git repository; make this one with: git init")
	}
	branch, owner, err := currentBranch(ctx, h, checkout)
	switch {
	case err != nil:
		return "", err
	case owner != nil:
		return owner.Place.Target, nil
	case branch == "":
		return "", fault.Usage.Errorf("HEAD is on no branch, so there is nothing to merge into; first run: git switch BRANCH")
	case strings.HasPrefix(branch, task.BranchPrefix):
		return "", fault.Usage.Errorf("%s is a task's branch, and nothing is merged into one; first run: git switch BRANCH", branch)
	}
	head, err := checkout.Resolve(ctx, "HEAD")
	if head == "" && err == nil {
		err = fault.Usage.Errorf("%s has no commit to branch from; make one with: git commit --allow-empty -m Start", branch)
	}
	return branch, err
}

// currentBranch also returns the task that has the project's directory on its own branch, if any.
func currentBranch(ctx context.Context, h *home.Home, checkout *git.Repo) (string, *record.Task, error) {
	branch, err := checkout.Branch(ctx)
	if err != nil || branch != "" && !strings.HasPrefix(branch, task.BranchPrefix) {
		return branch, nil, err
	}
	owner, err := store.Read(ctx, h.Store, func(tx *store.Tx) (*record.Task, error) { return tx.TaskOnBranch(branch) })
	if err != nil || branch != "" {
		return branch, owner, err
	}
	// In the middle of a rebase, HEAD is on no branch.
	if operation, err := checkout.Operation(ctx); err != nil || operation == "" {
		return "", nil, err
	}
	return "", owner, nil
}

// aim fixes the run's target, so that it stays when the user switches branches.
func (r *runner) aim(ctx context.Context) (err error) {
	if r.Isolation.Merges() {
		r.target, err = Target(ctx, r.Home, r.checkout)
	}
	return err
}

// branchOff makes the branch that a pull request will propose, and aims at that.
func (r *runner) branchOff(ctx context.Context) error {
	if r.Propose == "" {
		return nil
	}
	r.target = r.Propose
	tip, err := r.checkout.Resolve(ctx, string(git.BranchRef(r.Propose)))
	if err != nil || tip != "" {
		return err
	}
	if tip, err = r.checkout.Resolve(ctx, string(git.BranchRef(r.ProposeFor))); err != nil {
		return err
	}
	err = r.checkout.CreateRef(ctx, git.BranchRef(r.Propose), tip)
	crash.At(crash.RunBranchMade)
	return err
}

// comeHome takes the project's directory off the branch of a task other than
// next, where a killed run or an answered decision has left it.
func (r *runner) comeHome(ctx context.Context, next task.ID) (*task.Pause, error) {
	if r.checkout == nil {
		return nil, nil
	}
	if used, err := store.Read(ctx, r.Store, (*store.Tx).BranchesInPlace); err != nil || !used {
		return nil, err
	}
	branch, owner, err := currentBranch(ctx, r.Home, r.checkout)
	if err != nil || owner == nil || branch == "" || owner.Work.Open && (owner.ID == next || len(owner.Work.Paths()) > 0 && next == 0) {
		return nil, err
	}
	home := owner.Place.Home()
	if err := r.checkout.Switch(ctx, home); err != nil {
		return &task.Pause{
			Reason: "a task's branch is checked out", TaskID: owner.ID, Detail: fmt.Sprintf("belay could not go back from %s to %s: %v", branch, home, err),
			Ways: []task.Way{{To: "go back yourself", Command: "git switch " + text.ShellWord(home)}, runAgain},
		}, nil
	}
	if !owner.Work.Open {
		_, err = salvage.DropBranch(ctx, r.checkout, branch, git.BranchRef(owner.Place.Target))
	}
	return nil, err
}
