package salvage

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/vault"
)

// Some trees have thousands of untracked files, which no task touches. A snapshot of such a tree
// takes the items and the files of the one before it, and changes only what has been committed since.

// manyItems is the number of items from which that pays.
const manyItems = 500

// reusableSnapshot is the latest snapshot of a working tree that had many items.
type reusableSnapshot struct {
	// Entries is the digest of its uncommitted changes, and Items the blob that lists them.
	Entries string  `json:"entries"`
	Items   git.OID `json:"items"`
	Head    git.OID `json:"head"`
	Commit  git.OID `json:"commit"`
}

// remember notes a snapshot that later ones can build on: one that is whole, and needs nothing but its items and its tree.
func (t *taker) remember(commit git.OID) error {
	special := func(item Item) bool {
		entry, _ := t.State.Find(item.Path)
		// What was saved of a file that has changed since the scan is not what the digest stands for.
		now := scan.Fingerprint(t.repo, item.Path)
		return item.Nested != nil || item.Conflicted() || item.File != entry.File || !now.Same(entry.File) || now.Modified != entry.File.Modified
	}
	if t.items == "" || len(t.manifest.Missing) > 0 || slices.ContainsFunc(t.manifest.Items, special) {
		return nil
	}
	return vault.Remember(t.into, t.largeName(), reusableSnapshot{t.State.EntriesDigest(), t.items, t.State.Head, commit})
}

func (t *taker) largeName() string { return string(t.repo.Top) + "/large" }

// takeLikeLast returns the snapshot's commit, or "" if no earlier one has the same uncommitted changes.
func (t *taker) takeLikeLast(ctx context.Context) (git.OID, error) {
	if len(t.State.Entries) < manyItems || len(t.manifest.Missing) > 0 {
		return "", nil
	}
	last := vault.Recall[reusableSnapshot](t.into, t.largeName())
	if last.Entries != t.State.EntriesDigest() {
		return "", nil
	}
	tree, err := t.into.ResolveObject(ctx, string(last.Commit)+"^{tree}")
	if tree == "" || err != nil {
		return "", err
	}
	edits, ok, err := t.committedSince(ctx, last.Head)
	if !ok || err != nil {
		return "", err
	}
	var index []git.Edit
	for _, entry := range t.State.Entries {
		if entry.Index != entry.Head {
			index = append(index, git.Edit{Path: entry.Path, Object: entry.Index})
		}
	}
	t.items = last.Items
	edits = slices.Insert(edits, 0, git.Edit{Object: git.Object{Mode: git.ModeTree, OID: tree}})
	commit, err := t.into.Import(ctx, func(im *git.Importer) (git.Parent, error) { return t.commit(im, index, edits) })
	if err != nil || last.Head == t.State.Head {
		return commit, err
	}
	last.Head, last.Commit = t.State.Head, commit
	return commit, vault.Remember(t.into, t.largeName(), last)
}

// committedSince lists how HEAD differs from an earlier commit. It reports false if a submodule's commits may need saving.
func (t *taker) committedSince(ctx context.Context, head git.OID) (edits []git.Edit, ok bool, err error) {
	if t.Since != nil {
		ofTask, err := t.repo.Deltas(ctx, *t.Since, t.State.Head)
		if err != nil || slices.ContainsFunc(ofTask, func(d git.Delta) bool { return d.New.Mode == git.ModeGitlink }) {
			return nil, false, err
		}
	}
	// An agent may have removed the earlier commit from the repository, so this reads it in the vault.
	from := t.into.View(t.repo)
	if t.Since != nil && *t.Since == head {
		from = t.repo
	}
	deltas, err := from.Deltas(ctx, head, t.State.Head)
	for _, delta := range deltas {
		edits = append(edits, git.Edit{Path: delta.Path, Object: delta.New})
	}
	return edits, true, err
}
