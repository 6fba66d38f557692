package guest

import (
	"context"
	"regexp"
	"slices"

	"github.com/belay-run/belay/internal/executor/wire"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
)

// stashCommit matches the commit that git stash makes, and gives its subject.
var stashCommit = regexp.MustCompile(`^tree \w+\n(?:parent \w+\n){2,3}(?:.+\n)+\n((?:WIP on|On) .*)`)

// resume brings back what the agent had made in another clone. That comes after the baseline, so it is blamed on the agent.
func (g *guest) resume(ctx context.Context, r wire.Resume) error {
	if _, err := g.baseline(ctx); err != nil {
		return err
	}
	if r.Snapshot != "" {
		want, err := salvage.Read(ctx, g.repo, r.Snapshot)
		if err != nil {
			return err
		}
		branch := g.Cargo.Branch
		if r.Loose = want.Loose; r.Detached {
			branch = ""
		}
		if err := g.become(ctx, want, branch, "commit: taken over from another clone"); err != nil {
			return err
		}
	}
	for _, commit := range slices.Backward(r.Loose) {
		content, err := g.repo.Content(ctx, "commit", string(commit))
		if err != nil {
			return err
		}
		if m := stashCommit.FindStringSubmatch(content); m != nil {
			err = g.repo.Restash(ctx, commit, m[1])
		} else {
			err = g.repo.CreateRef(ctx, git.BranchRef("belay/stray-"+commit.Short()), commit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
