package salvage

import (
	"context"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/vault"
)

// MaxCompared bounds the files that are compared or merged.
const MaxCompared = 8 << 20

// Rebased merges into item's saved and staged versions whatever has since been committed to its file, so that
// restoring the edit undoes nobody's work. It depends on held, HEAD's version, and not on the working tree,
// so that a restore which was killed halfway gets the same result when it is repeated.
func Rebased(ctx context.Context, repo *git.Repo, item Item, held git.Object) (Item, error) {
	if held == item.Head || !IsFile(held) || !IsFile(item.Head) {
		return item, nil
	}
	v, err := vault.Of(ctx, repo)
	if err != nil {
		return item, err
	}
	base := item.Head
	if item.Staged() && IsFile(item.Index) {
		staged, _, err := Merge(ctx, v, held, base, item.Index)
		if err != nil {
			return item, err
		}
		item.Index = staged
	}
	if !IsFile(item.Saved) {
		return item, nil
	}
	saved, _, err := Merge(ctx, v, held, base, item.Saved)
	if err != nil || saved == item.Saved {
		return item, err
	}
	item.Saved = saved
	content, err := v.Content(ctx, "blob", string(saved.OID))
	if err != nil {
		return item, err
	}
	// A file that has the merged content already must not count as an edit that the restore would overwrite.
	if now, err := scan.ReadFile(repo.Path(item.Path), int64(len(content))); err == nil && string(now) == content {
		item.File = scan.Fingerprint(repo, item.Path)
	}
	return item, nil
}

// IsFile reports whether o is a regular file.
func IsFile(o git.Object) bool {
	return o.Mode != "" && o.Mode != git.ModeSymlink && o.Mode != git.ModeGitlink
}

// Merge stores the merge of three files. Where they conflict or are too large, it returns edited and reports false.
func Merge(ctx context.Context, v *vault.Vault, held, base, edited git.Object) (result git.Object, ok bool, err error) {
	versions, small, err := ReadBlobs(ctx, v.Repo, []git.OID{held.OID, base.OID, edited.OID})
	if err != nil || !small {
		return edited, false, err
	}
	content, ok, err := v.MergeText(ctx, versions[0], versions[1], versions[2])
	if err != nil || !ok {
		return edited, false, err
	}
	_, err = v.Import(ctx, func(im *git.Importer) (_ git.Parent, err error) {
		edited.OID, err = im.Blob(strings.NewReader(content), int64(len(content)))
		return "", err
	})
	return edited, true, err
}
