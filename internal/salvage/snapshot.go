// Package salvage keeps work from being lost. It takes snapshots of a working
// tree, keeps them on refs in the vault, puts them back, and is the only code that
// overwrites or removes a user's files.
//
// A snapshot is a commit whose tree is the working tree, byte for byte. Its
// parents are HEAD, a commit of the index, and a commit of the manifest, whose
// own tree and parents keep conflict stages, loose commits and nested
// repositories alive. The snapshot of a clean tree is HEAD itself.
package salvage

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

const (
	manifestFormat = 1
	manifestFile   = "manifest.json"
	// splitFormat marks a manifest whose list of items is a file of its own, itemsFile. Later snapshots can then reuse that file.
	splitFormat = 2
	itemsFile   = "items.json"
	// trailer ends the message of every snapshot that is not HEAD itself.
	trailer = "\n\nBelay-Snapshot: 1\n"
	// incomplete leads the paragraph that names what a snapshot lacks.
	incomplete = "\n\nINCOMPLETE: "
)

// Snapshot is a saved state of one working tree.
type Snapshot struct {
	Repo *git.Repo `json:"repo"`
	// Commit is "" for a clean tree before the first commit.
	Commit git.OID `json:"commit"`
	Ref    git.Ref `json:"ref,omitempty"`
	// Clean says that Commit is HEAD itself.
	Clean bool `json:"clean,omitempty"`
	// Digest is a hash of the scan and the loose commits that the snapshot was made from.
	Digest string `json:"digest"`
	// Entries is the digest of the uncommitted changes alone.
	Entries string `json:"entries,omitempty"`
	// Submodules says that it also keeps the commits of submodules whose gitlinks were committed.
	Submodules bool  `json:"submodules,omitempty"`
	Missing    []Gap `json:"missing,omitempty"`
}

// Untouched reports whether a tree's uncommitted changes are just those that the snapshot was made from.
func (s Snapshot) Untouched(now *scan.State) bool { return s.Entries == now.EntriesDigest() }

// Gap is something that a snapshot could not save.
type Gap struct {
	// Path is "" where it is not known what is missing.
	Path text.Raw `json:"path"`
	Why  string   `json:"why"`
}

func (g Gap) String() string {
	if g.Path == "" {
		return g.Why
	}
	return text.Path(string(g.Path)) + " (" + g.Why + ")"
}

// DescribeGaps names the first few gaps on one line.
func DescribeGaps(gaps []Gap) string {
	const few = 20
	var names []string
	for _, gap := range gaps[:min(len(gaps), few)] {
		names = append(names, gap.String())
	}
	if len(gaps) > few {
		names = append(names, fmt.Sprintf("and %d more", len(gaps)-few))
	}
	return strings.Join(names, ", ")
}

// Manifest says what a snapshot holds beyond its tree.
type Manifest struct {
	Format int      `json:"format"`
	Head   git.OID  `json:"head,omitempty"`
	Branch text.Raw `json:"branch,omitempty"`
	// Items are the paths that differed from Head, sorted.
	Items []Item `json:"items,omitempty"`
	// Loose are stashes and commits that Head may not reach.
	Loose []git.OID `json:"loose,omitempty"`
	// Refs are the branches and tags of a nested repository, and Stashes its stashes.
	Refs    []git.Tip   `json:"refs,omitempty"`
	Stashes []git.Stash `json:"stashes,omitempty"`
	Missing []Gap       `json:"missing,omitempty"`
	// Filters names the content filters that were configured. Locking git-crypt removes its filter.
	Filters []string `json:"filters,omitempty"`
}

// Item is one path of a snapshot.
type Item struct {
	git.Change
	File scan.File `json:"file"`
	// Saved is the content on disk. It is zero if there was none, or if it is missing.
	Saved git.Object `json:"saved,omitzero"`
	// Nested is the repository at the path.
	Nested *Nested `json:"nested,omitempty"`
	// WasIgnored marks a file that was ignored, and that the agent has staged.
	WasIgnored bool `json:"was_ignored,omitempty"`
}

// Nested is the snapshot of a repository inside another.
type Nested struct {
	Commit git.OID `json:"commit,omitempty"`
	SHA256 bool    `json:"sha256,omitempty"`
	// Pack is a blob that holds its objects, where they cannot be part of the
	// outer history: it is shallow, partial, or of the other object format.
	Pack git.OID `json:"pack,omitempty"`
	// Shallow are the commits at which the history in Pack is cut off.
	Shallow  []git.OID `json:"shallow,omitempty"`
	Manifest Manifest  `json:"manifest"`
}

// Unsaved reports whether the item's content is not in the snapshot.
func (i Item) Unsaved() bool {
	return i.File.Kind != scan.Absent && i.Saved == git.Object{} && i.Nested == nil
}

// name returns path without the trailing slash that marks a nested repository.
func name(path text.Raw) text.Raw { return text.Raw(strings.TrimSuffix(string(path), "/")) }

// Find returns the item at path.
func (m Manifest) Find(path text.Raw) (Item, bool) {
	for _, spelling := range []text.Raw{name(path), name(path) + "/"} {
		i, ok := slices.BinarySearchFunc(m.Items, spelling, func(item Item, path text.Raw) int {
			return strings.Compare(string(item.Path), string(path))
		})
		if ok {
			return m.Items[i], true
		}
	}
	return Item{}, false
}

// Entries returns the saved scan entries of those paths that were dirty, sorted.
func (m Manifest) Entries(paths []text.Raw) []scan.Entry {
	var entries []scan.Entry
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if item, ok := m.Find(path); ok {
			entries = append(entries, scan.Entry{Change: item.Change, File: item.File})
		}
	}
	return entries
}

// Paths lists the items' paths.
func (m Manifest) Paths() []text.Raw {
	paths := make([]text.Raw, len(m.Items))
	for i, item := range m.Items {
		paths[i] = item.Path
	}
	return paths
}

// BeyondOneCommit lists the paths that Branch cannot commit in full: nested
// repositories with edits, and files with a separate staged version.
func (m Manifest) BeyondOneCommit() (paths []text.Raw) {
	for _, item := range m.Items {
		if item.Nested != nil && len(item.Nested.Manifest.Items) > 0 || stagedApart(item) {
			paths = append(paths, item.Path)
		}
	}
	return paths
}

// IsSnapshot reports whether a commit with this message is a snapshot of its own, and not just the HEAD of a clean tree.
func IsSnapshot(message string) bool { return strings.HasSuffix(message, trailer) }

// Read returns the manifest of one of repo's snapshots. Any other commit is read as the
// snapshot of a clean tree.
func Read(ctx context.Context, repo *git.Repo, commit git.OID) (Manifest, error) {
	clean := Manifest{Format: manifestFormat, Head: commit}
	if commit == "" {
		return clean, nil
	}
	v, err := vault.Of(ctx, repo)
	if err != nil {
		return clean, err
	}
	raw, err := v.Content(ctx, "commit", string(commit))
	if err != nil || !strings.HasSuffix(raw, trailer) {
		return clean, err
	}
	header, _, _ := strings.Cut(raw, "\nauthor ")
	rest := header[strings.LastIndexByte(header, ' ')+1:]
	var m Manifest
	err = readJSON(ctx, v, rest+":"+manifestFile, &m)
	if err == nil && m.Format == splitFormat {
		m.Format = manifestFormat
		err = readJSON(ctx, v, rest+":"+itemsFile, &m.Items)
	} else if err == nil && m.Format != manifestFormat {
		err = fmt.Errorf("it has format %d; upgrade belay", m.Format)
	}
	if err != nil {
		return Manifest{}, fmt.Errorf("read snapshot %s: %w", commit.Short(), err)
	}
	return m, nil
}

func readJSON[T any](ctx context.Context, v *vault.Vault, blob string, into *T) error {
	data, err := v.Content(ctx, "blob", blob)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(data), into)
}

// Reuse returns the snapshot on ref if that holds the same work as s, so that
// an attempt that changed nothing adds no ref. Otherwise it returns s.
func Reuse(ctx context.Context, s Snapshot, ref git.Ref) (Snapshot, error) {
	if ref == "" || len(s.Missing) > 0 {
		return s, nil
	}
	commit, err := Resolve(ctx, s.Repo, ref)
	if err != nil || commit == "" {
		return s, err
	}
	earlier, err := Read(ctx, s.Repo, commit)
	if err != nil {
		return s, err
	}
	now, err := Read(ctx, s.Repo, s.Commit)
	same := func(a, b Item) bool {
		return a.Change == b.Change && a.Saved == b.Saved && a.File.Same(b.File) && a.Nested == nil && b.Nested == nil
	}
	if err == nil && len(earlier.Missing) == 0 && earlier.Head == now.Head && earlier.Branch == now.Branch &&
		slices.Equal(earlier.Loose, now.Loose) && slices.EqualFunc(earlier.Items, now.Items, same) {
		s.Commit, s.Ref = commit, ref
	}
	return s, err
}
