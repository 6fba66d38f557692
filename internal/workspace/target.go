package workspace

import (
	"context"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Target is the branch that a run would merge into: the current one, unless
// that is a task's own, which is never a target.
func Target(ctx context.Context, h *home.Home, checkout *git.Repo) (string, error) {
	if checkout == nil {
		return "", fault.Usage.Errorf("worktrees and task branches need a git repository; make this one with: git init")
	}
	branch, owner, err := CurrentBranch(ctx, h, checkout)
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

// CurrentBranch returns the branch that is checked out, and the task that has the project's directory on its own branch, if any.
func CurrentBranch(ctx context.Context, h *home.Home, checkout *git.Repo) (string, *record.Task, error) {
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
