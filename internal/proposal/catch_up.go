package proposal

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
)

// CatchUp gives the local branch what teammates have pushed to the remote's. A branch that the remote lacks begins at its base.
// A local branch with commits of its own stays, and the task's merge brings the two together. It brings p up to date too.
func CatchUp(ctx context.Context, h *home.Home, repo *git.Repo, settings config.Forge, p *record.Proposed) error {
	remotes, err := FindRemotes(ctx, repo, settings, p.Base)
	if err != nil {
		return err
	}
	base, baseErr := remotes.Base.Tip(ctx, p.Base)
	theirs, theirsErr := remotes.Head.Tip(ctx, p.Branch)
	local, localErr := repo.Resolve(ctx, string(git.BranchRef(p.Branch)))
	if err := cmp.Or(baseErr, theirsErr, localErr); err != nil {
		return err
	} else if base.Commit == "" {
		return fmt.Errorf("there is no branch %s", base.Name)
	}
	goal := theirs.Commit
	if goal == "" && (p.Head == "" || local == "") {
		goal = base.Commit
	}
	behind, err := repo.Contains(ctx, goal, local)
	if err != nil {
		return err
	}
	// A teammate may have rebased the branch. If all that it had was on the remote, nothing is lost.
	if goal != "" && (local == "" || behind || local == p.Shared) {
		if err := move(ctx, h, repo, p.Branch, local, goal); err != nil {
			return err
		}
		p.Shared = goal
	}
	p.BaseTip = base.Commit
	return h.Update(ctx, func(tx *store.Tx) error {
		return tx.ChangeProposed(p.Branch, func(stored *record.Proposed) { stored.Shared, stored.BaseTip = p.Shared, p.BaseTip })
	})
}

// move puts a branch on a commit that is on the remote. A feature has its branch checked out, so its files follow.
func move(ctx context.Context, h *home.Home, repo *git.Repo, branch string, from, to git.OID) error {
	switch from {
	case to:
		return nil
	case "":
		return repo.CreateRef(ctx, git.BranchRef(branch), to)
	}
	ledger, err := h.Approvals(ctx, repo)
	if err != nil {
		return err
	}
	grant, err := ledger.Authorize(to, nil, approval.Policy{})
	if err != nil {
		return err
	}
	return h.WithTree(ctx, func() error {
		_, err := mergequeue.Advance{Project: repo, Source: repo, Branch: branch, From: from, To: to, Grant: grant}.Do(ctx)
		return err
	})
}
