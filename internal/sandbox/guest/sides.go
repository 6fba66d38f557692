package guest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

// maxOperation and maxBranches bound the sides. An operation that is larger stays behind, and its commits are still loose ones.
const maxOperation, maxBranches = 4 << 20, 1000

// operationFiles are where git keeps a merge, a rebase or a sequence of picks.
var operationFiles = []string{"MERGE_HEAD", "MERGE_MODE", "MERGE_AUTOSTASH", "MERGE_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "rebase-merge", "rebase-apply", "sequencer"}

func (g *guest) sides(ctx context.Context) (*wire.Sides, error) {
	branches, err := g.repo.Refs(ctx, git.Branches)
	sides := &wire.Sides{Branches: branches[:min(len(branches), maxBranches)]}
	if err != nil {
		return nil, err
	}
	if operation, err := g.repo.Operation(ctx); err != nil || operation == "" {
		return sides, err
	}
	files, room, gitDir := map[string]text.Raw{}, maxOperation, os.DirFS(string(g.repo.GitDir))
	for _, start := range operationFiles {
		err := fs.WalkDir(gitDir, start, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || room < 0 {
				return err
			}
			data, err := fs.ReadFile(gitDir, name)
			files[name], room = text.Raw(data), room-len(data)
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if room >= 0 {
		sides.Operation = files
	}
	return sides, nil
}

// restoreSides leaves the branches alone that the clone has already.
func (g *guest) restoreSides(ctx context.Context, sides wire.Sides) (err error) {
	had, err := g.repo.Refs(ctx, git.Branches)
	if err != nil {
		return err
	}
	sent, err := g.repo.Existing(ctx, wire.Shipment{Sides: &sides}.Commits())
	if err != nil {
		return err
	}
	err = g.repo.SetRefs(ctx, slices.DeleteFunc(slices.Clone(sides.Branches), func(tip git.Tip) bool {
		return !slices.Contains(sent, tip.OID) || git.Listing{Refs: had}.At(tip.Ref) != ""
	}))
	for name, content := range sides.Operation {
		err = errors.Join(err, writeNew(path.Join(string(g.repo.GitDir), name), string(content), 0o666))
	}
	return err
}
