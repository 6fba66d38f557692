package hold

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
)

// maxSupervised bounds the repositories below a workspace whose working trees are read for a review.
const maxSupervised = 16

// Repos returns the repositories that a task in dir is supervised in: own, if
// it is not nil, and those below dir. beyond names those that are too many.
func Repos(ctx context.Context, dir string, own *git.Repo) (repos []*git.Repo, beyond []string, err error) {
	repos, beyond, err = salvage.Below(ctx, dir, true, maxSupervised)
	if own != nil {
		repos = slices.Insert(repos, 0, own)
	}
	return repos, beyond, err
}

// scratch reports whether repo and its remote both lie in the working tree of
// another repository, as those do that a test suite has left behind.
func scratch(ctx context.Context, repo *git.Repo, remote place) bool {
	if remote.Host != "" || !gitAbove(string(repo.Top)) {
		return false
	}
	// In doubt it is a real remote.
	outer, err := git.Open(ctx, filepath.Dir(string(repo.Top)))
	return err == nil && outer.CommonDir != repo.CommonDir && remote.under(string(outer.Top))
}

// gitAbove spares asking git where no directory above dir can be the top of a working tree.
func gitAbove(dir string) bool {
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		if _, err := os.Lstat(filepath.Join(parent, ".git")); err == nil {
			return true
		}
	}
	return false
}
