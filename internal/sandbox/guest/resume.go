package guest

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/archive"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

// stashCommit matches the commit that git stash makes, and gives its subject.
var stashCommit = text.Pattern(`^tree \w+\n(?:parent \w+\n){2,3}(?:.+\n)+\n((?:WIP on|On) .*)`)

// resume restores the agent's work from another clone. It does so after taking the baseline, so that the work counts as the agent's.
func (g *guest) resume(ctx context.Context, r wire.Resume) error {
	if _, err := g.baseline(ctx); err != nil {
		return err
	}
	if r.Snapshot != "" {
		want, err := salvage.Read(ctx, g.repo, r.Snapshot)
		if err != nil {
			return err
		}
		branch := g.Input.Branch
		r.Loose = want.Loose
		if r.Detached {
			branch = ""
		}
		if err := g.become(ctx, want, branch, "commit: taken over from another clone"); err != nil {
			return err
		}
	}
	gitState := cmp.Or(r.GitState, &wire.GitState{})
	if err := g.restoreLoose(ctx, r.Loose, *gitState); err != nil {
		return err
	}
	if err := g.restoreGitState(ctx, *gitState); err != nil || !r.Changed || len(gitState.Operation) == 0 {
		return err
	}
	want, err := salvage.Read(ctx, g.repo, g.Input.Snapshot)
	if err != nil {
		return err
	}
	return g.become(ctx, want, g.Input.Branch, "belay: follow the coordinator")
}

// restoreLoose puts stashes back on the list, and gives a branch to each commit that nothing else would keep.
func (g *guest) restoreLoose(ctx context.Context, loose []git.OID, gitState wire.GitState) error {
	for _, commit := range slices.Backward(loose) {
		content, err := g.repo.Content(ctx, "commit", string(commit))
		if err != nil {
			return err
		}
		if m := stashCommit().FindStringSubmatch(content); m != nil {
			err = g.repo.Restash(ctx, commit, m[1])
		} else if len(gitState.Operation) == 0 && !slices.ContainsFunc(gitState.Branches, func(tip git.Tip) bool { return tip.OID == commit }) {
			err = g.repo.CreateRef(ctx, git.BranchRef("belay/stray-"+commit.Short()), commit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// restoreIgnored unpacks the ignored files. It runs last, since the rules that ignore them may have come with the work.
func restoreIgnored() error {
	packed, err := os.Open(filepath.Join(wire.Inbound, wire.IgnoredFiles))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(archive.Unpack(packed, wire.Work), packed.Close())
}

// maxOperation and maxBranches bound a GitState. A larger operation is not sent, but its commits still are, as loose ones.
const maxOperation, maxBranches = 4 << 20, 1000

// operationFiles are where git keeps a merge, a rebase or a sequence of picks.
var operationFiles = strings.Fields(`MERGE_HEAD MERGE_MODE MERGE_AUTOSTASH MERGE_MSG CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD
	rebase-merge rebase-apply sequencer`)

func (g *guest) readGitState(ctx context.Context) (*wire.GitState, error) {
	branches, err := g.repo.Refs(ctx, git.Branches)
	if err != nil {
		return nil, err
	}
	gitState := &wire.GitState{Branches: branches[:min(len(branches), maxBranches)]}
	if operation, err := g.repo.Operation(ctx); err != nil || operation == "" {
		return gitState, err
	}
	files, room, gitDir := map[string]text.Raw{}, maxOperation, os.DirFS(string(g.repo.GitDir))
	for _, start := range operationFiles {
		err := fs.WalkDir(gitDir, start, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || room < 0 {
				return err
			}
			data, err := fs.ReadFile(gitDir, name)
			files[name] = text.Raw(data)
			room -= len(data)
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if room >= 0 {
		gitState.Operation = files
	}
	return gitState, nil
}

// restoreGitState restores an unfinished operation, and the branches that the clone does not have yet.
func (g *guest) restoreGitState(ctx context.Context, gitState wire.GitState) (err error) {
	had, err := g.repo.Refs(ctx, git.Branches)
	if err != nil {
		return err
	}
	sent, err := g.repo.Existing(ctx, wire.Output{GitState: &gitState}.Commits())
	if err != nil {
		return err
	}
	err = g.repo.SetRefs(ctx, slices.DeleteFunc(slices.Clone(gitState.Branches), func(tip git.Tip) bool {
		return !slices.Contains(sent, tip.OID) || git.Listing{Refs: had}.At(tip.Ref) != ""
	}))
	for name, content := range gitState.Operation {
		err = errors.Join(err, writeNew(path.Join(string(g.repo.GitDir), name), string(content), 0o666))
	}
	return err
}
