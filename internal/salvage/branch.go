package salvage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// Branch makes a new branch of a snapshot: its HEAD and, if any of items
// differ from that, one commit with their saved content, which goes through the repository's filters.
func Branch(ctx context.Context, repo *git.Repo, m Manifest, items []Item, branch, message string) (git.OID, error) {
	var edits []git.Edit
	for _, item := range items {
		if !item.Unsaved() && (item.Saved != item.Head || item.Conflicted()) {
			edits = append(edits, git.Edit{Path: item.Path, Object: item.Saved})
		}
	}
	v, err := vault.Of(ctx, repo)
	if err != nil {
		return "", err
	}
	// The files themselves stay in the vault until they have been through the filters.
	needed := []git.OID{m.Head}
	for _, edit := range edits {
		if edit.Object.Mode == git.ModeSymlink {
			needed = append(needed, edit.Object.OID)
		}
	}
	if err = refuseMissingFilter(ctx, v, repo, m, edits, items); err == nil {
		err = v.Give(ctx, repo, needed...)
	}
	if err == nil {
		edits, err = repo.Filtered(ctx, v.Repo, m.Head, edits)
	}
	if err != nil {
		return "", fmt.Errorf("the branch %s was not made: %w", branch, err)
	}
	tip := m.Head
	if len(edits) > 0 {
		tip, err = repo.Import(ctx, func(im *git.Importer) (git.Parent, error) {
			return im.Commit(message+"\n", git.Parent(m.Head), edits), nil
		})
	}
	if err != nil || tip == "" {
		return "", err
	}
	err = repo.CreateRef(ctx, git.BranchRef(branch), tip)
	crash.At(crash.SnapshotBranched)
	return tip, err
}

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

// refuseMissingFilter refuses to commit a file whose encrypting filter has been removed since the snapshot.
func refuseMissingFilter(ctx context.Context, v *vault.Vault, repo *git.Repo, m Manifest, edits []git.Edit, items []Item) error {
	config, err := repo.Config(ctx)
	present := config.Subsections("filter")
	missing := slices.DeleteFunc(slices.Clone(m.Filters), func(name string) bool { return slices.Contains(present, name) })
	if err != nil || len(missing) == 0 || len(edits) == 0 {
		return err
	}
	raw, err := v.Import(ctx, func(im *git.Importer) (git.Parent, error) {
		return im.Commit("belay: attributes\n", git.Parent(m.Head), edits), nil
	})
	if err != nil {
		return err
	}
	concealed, err := v.View(repo).Concealed(ctx, missing, savedFiles(items), raw, m.Head)
	if err != nil || len(concealed) == 0 {
		return err
	}
	return fault.Refused.Errorf("%s needs a filter that is no longer set up (%s); set that up again, as with: git-crypt unlock",
		text.Names(concealed), strings.Join(missing, ", "))
}

func savedFiles(items []Item) (paths []text.Raw) {
	for _, item := range items {
		if IsFile(item.Saved) {
			paths = append(paths, item.Path)
		}
	}
	return paths
}
