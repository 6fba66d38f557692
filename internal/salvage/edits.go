package salvage

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// Edits is what became of the edits that a tree held when an attempt started.
type Edits struct {
	// Lost were reverted, deleted, stashed or overwritten. Committed went into the attempt's commits.
	Lost, Committed []text.Raw
}

// Trace compares a starting snapshot with the tree now. It skips the paths in own, which were the task's already.
func Trace(ctx context.Context, start Manifest, now *scan.State, own map[text.Raw]bool) (Edits, error) {
	v, err := vault.Of(ctx, now.Repo)
	if err != nil {
		return Edits{}, err
	}
	return trace(ctx, v, start, now, own)
}

func trace(ctx context.Context, v *vault.Vault, start Manifest, state *scan.State, own map[text.Raw]bool) (Edits, error) {
	now := new(*state)
	now.Repo = v.View(state.Repo)
	var edits Edits
	var committed map[text.Raw]git.Object
	for _, item := range start.Items {
		entry, dirty := now.Find(item.Path)
		if own[item.Path] || item.Unsaved() || item.Code == "  " || dirty && entry.File.Same(item.File) && !stagedApart(item) {
			continue
		}
		if committed == nil {
			var err error
			if committed, err = now.Repo.Tree(ctx, now.Head); err != nil {
				return Edits{}, err
			}
		}
		held := committed[name(item.Path)]
		kept, err := survives(ctx, v, item, now, held)
		if stagedApart(item) && held == item.Head && entry.Index != item.Index {
			kept = false
		}
		switch {
		case err != nil:
			return Edits{}, err
		case !kept:
			edits.Lost = append(edits.Lost, item.Path)
		case held != item.Head && !item.Conflicted():
			// A commit may change the file and still leave the user's edit out.
			in, err := inCommit(ctx, now.Repo, item, held)
			if err != nil {
				return Edits{}, err
			}
			if in || held == item.Index || !dirty && item.File.Kind != scan.Absent {
				edits.Committed = append(edits.Committed, item.Path)
			}
		}
	}
	return edits, nil
}

// stagedApart reports whether the item's staged version differs from both HEAD's and the one on disk.
func stagedApart(item Item) bool {
	return item.Index != item.Head && item.Index.Mode != "" && item.Code[1] != ' ' && !item.IntentToAdd()
}

// survives reports whether the tree still has an edit, if only inside a larger one.
func survives(ctx context.Context, v *vault.Vault, item Item, now *scan.State, held git.Object) (bool, error) {
	entry, dirty := now.Find(item.Path)
	file := entry.File
	if !dirty {
		file = scan.Fingerprint(now.Repo, item.Path)
	}
	switch {
	case item.Nested != nil && file.Kind == scan.Repository:
		return nestedSurvives(ctx, v, item, now.Repo)
	case item.File.Kind == scan.Absent:
		return file.Kind == scan.Absent || dirty || held != item.Head, nil
	case file.Same(item.File):
		return true, nil
	case file.Kind != scan.Regular || item.File.Kind != scan.Regular || !dirty && held == item.Head:
		return false, nil
	}
	base, theirs, current, ok, err := versions(ctx, now.Repo, item)
	if err != nil || !ok || strings.ContainsRune(theirs, 0) {
		return false, err
	}
	if onlyMode(item, base, theirs) {
		return file.Perm&0o100 == item.File.Perm&0o100, nil
	}
	return item.Conflicted() || HasEdit(current, base, theirs), nil
}

func nestedSurvives(ctx context.Context, v *vault.Vault, item Item, outer *git.Repo) (bool, error) {
	repo, err := scan.OpenNested(ctx, outer, item.Path)
	if err != nil {
		return false, err
	}
	now, err := scan.Read(ctx, repo, nil)
	if err != nil {
		return false, err
	}
	before := item.Nested.Manifest
	if kept, err := repo.Contains(ctx, now.Head, before.Head); err != nil || !kept {
		return false, err
	}
	if item.Nested.Pack != "" {
		// The blobs in a pack cannot be read, so only an edit that is just as it was counts as kept.
		return !slices.ContainsFunc(before.Items, func(saved Item) bool { return !scan.Fingerprint(repo, saved.Path).Same(saved.File) }), nil
	}
	edits, err := trace(ctx, v, before, now, nil)
	return len(edits.Lost) == 0, err
}

// versions reads a path as it was committed, as it was saved and as it is now.
// ok is false if one of them is too large or is no file.
func versions(ctx context.Context, repo *git.Repo, item Item) (base, saved, current string, ok bool, err error) {
	data, readErr := scan.ReadFile(repo.Path(item.Path), MaxCompared)
	if readErr != nil || item.Head.Mode == git.ModeGitlink {
		return "", "", "", false, nil //nolint:nilerr // What cannot be compared counts as lost.
	}
	names := slices.DeleteFunc([]git.OID{item.Saved.OID, item.Head.OID}, func(o git.OID) bool { return o == "" })
	blobs, ok, err := ReadBlobs(ctx, repo, names)
	blobs = append(blobs, "", "") // A version that does not exist is empty.
	return blobs[1], blobs[0], string(data), ok, err
}

// ReadBlobs reads the named blobs. ok is false if one is larger than MaxCompared.
func ReadBlobs(ctx context.Context, repo *git.Repo, names []git.OID) (blobs []string, ok bool, err error) {
	ok = true
	err = repo.EachObject(ctx, names, func(_ int, size int64, content io.Reader) error {
		blob, err := io.ReadAll(io.LimitReader(content, MaxCompared))
		blobs = append(blobs, string(blob))
		ok = ok && size <= MaxCompared
		return err
	})
	return blobs, ok, err
}

// InCommit reports whether a commit's version of the item's path has its edit.
func InCommit(ctx context.Context, repo *git.Repo, item Item, held git.Object) (bool, error) {
	view, err := View(ctx, repo)
	if err != nil {
		return false, err
	}
	return inCommit(ctx, view, item, held)
}

func inCommit(ctx context.Context, repo *git.Repo, item Item, held git.Object) (bool, error) {
	if held == item.Saved || held == item.Head || item.File.Kind != scan.Regular || held.Mode == "" || held.Mode == git.ModeGitlink {
		return held == item.Saved, nil
	}
	base, saved, _, ok, err := versions(ctx, repo, item)
	if err != nil || !ok {
		return false, err
	}
	if onlyMode(item, base, saved) {
		return held.Mode == item.Saved.Mode, nil
	}
	committed, err := repo.Content(ctx, "blob", string(held.OID))
	return HasEdit(committed, base, saved), err
}

// onlyMode reports whether the item's edit is nothing but a chmod.
func onlyMode(item Item, base, saved string) bool {
	return base == saved && IsFile(item.Head) && item.Head.Mode != item.Saved.Mode
}
