package guest

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/internal/archive"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/wire"

	"github.com/belay-run/belay/internal/text"
)

// stashCommit matches the commit that git stash makes, and gives its subject.
var stashCommit = text.Pattern(`^tree \w+\n(?:parent \w+\n){2,3}(?:.+\n)+\n((?:WIP on|On) .*)`)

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
	sides := cmp.Or(r.Sides, &wire.Sides{})
	if err := g.restoreLoose(ctx, r.Loose, *sides); err != nil {
		return err
	}
	if err := g.restoreSides(ctx, *sides); err != nil || !r.Changed || len(sides.Operation) == 0 {
		return err
	}
	want, err := salvage.Read(ctx, g.repo, g.Cargo.Snapshot)
	if err != nil {
		return err
	}
	return g.become(ctx, want, g.Cargo.Branch, "belay: follow the coordinator")
}

// restoreLoose puts stashes back on the list, and gives a branch to each commit that nothing else would keep.
func (g *guest) restoreLoose(ctx context.Context, loose []git.OID, sides wire.Sides) error {
	for _, commit := range slices.Backward(loose) {
		content, err := g.repo.Content(ctx, "commit", string(commit))
		if err != nil {
			return err
		}
		if m := stashCommit().FindStringSubmatch(content); m != nil {
			err = g.repo.Restash(ctx, commit, m[1])
		} else if len(sides.Operation) == 0 && !slices.ContainsFunc(sides.Branches, func(tip git.Tip) bool { return tip.OID == commit }) {
			err = g.repo.CreateRef(ctx, git.BranchRef("belay/stray-"+commit.Short()), commit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreIgnored comes last, since the rules that ignore those files may have come with the work.
func restoreIgnored() error {
	packed, err := os.Open(filepath.Join(wire.Inbound, wire.IgnoredFiles))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(archive.Unpack(packed, wire.Work), packed.Close())
}
