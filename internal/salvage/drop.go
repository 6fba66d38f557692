package salvage

import (
	"context"

	"github.com/belay-run/belay/internal/git"
)

// DropBranch deletes a branch if keeper has all of its commits, and reports whether it is gone.
func DropBranch(ctx context.Context, repo *git.Repo, branch string, keeper git.Ref) (bool, error) {
	tips, err := repo.Refs(ctx, git.BranchRef(branch), keeper)
	at := git.Listing{Refs: tips}.At
	tip := at(git.BranchRef(branch))
	if err != nil || tip == "" {
		return err == nil, err
	}
	if kept, err := repo.Contains(ctx, at(keeper), tip); err != nil || !kept {
		return false, err
	}
	return true, repo.DeleteRefs(ctx, []git.Tip{{Ref: git.BranchRef(branch), OID: tip}})
}
