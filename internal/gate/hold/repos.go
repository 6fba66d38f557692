package hold

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
)

// Repos returns the repositories that a task in dir is supervised in: own, if
// it is not nil, and those below dir. more says that there are too many to list.
func Repos(ctx context.Context, dir string, own *git.Repo) (repos []*git.Repo, more bool, err error) {
	repos, more, err = salvage.Below(ctx, dir, true)
	if own != nil {
		repos = slices.Insert(repos, 0, own)
	}
	return repos, more, err
}
