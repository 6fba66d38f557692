package salvage

import (
	"context"
	"io"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
)

// MaxCompared bounds the files that are compared or merged.
const MaxCompared = 8 << 20

// Rebased is item with what has been committed to its file since merged in,
// on disk and in the index, so that putting an edit back undoes nobody's work.
// It depends on held, HEAD's version, and not on the tree: an answer that was
// killed halfway comes to the same result again.
func Rebased(ctx context.Context, repo *git.Repo, item Item, held git.Object) (Item, error) {
	if held == item.Head || !IsFile(held) || !IsFile(item.Head) {
		return item, nil
	}
	base := item.Head
	if item.Staged() && IsFile(item.Index) {
		staged, _, err := merge(ctx, repo, held, base, item.Index)
		if err != nil {
			return item, err
		}
		item.Index = staged
	}
	if !IsFile(item.Saved) {
		return item, nil
	}
	saved, content, err := merge(ctx, repo, held, base, item.Saved)
	if err != nil || saved == item.Saved {
		return item, err
	}
	item.Saved = saved
	// A file that has the merged content already is no edit in the way.
	if now, err := scan.ReadFile(repo.Path(item.Path), int64(len(content))); err == nil && string(now) == content {
		item.File = scan.Fingerprint(repo, item.Path)
	}
	return item, nil
}

// IsFile reports whether o is a regular file.
func IsFile(o git.Object) bool {
	return o.Mode != "" && o.Mode != git.ModeSymlink && o.Mode != git.ModeGitlink
}

// merge stores the merge of three files. Where they conflict or are too large, it returns edited.
func merge(ctx context.Context, repo *git.Repo, held, base, edited git.Object) (result git.Object, content string, err error) {
	var versions [3]string
	small := true
	err = repo.EachObject(ctx, []git.OID{held.OID, base.OID, edited.OID}, func(i int, size int64, blob io.Reader) error {
		data, err := io.ReadAll(io.LimitReader(blob, MaxCompared))
		versions[i], small = string(data), small && size <= MaxCompared
		return err
	})
	if err != nil || !small {
		return edited, "", err
	}
	content, ok, err := repo.MergeText(ctx, versions[0], versions[1], versions[2])
	if err != nil || !ok {
		return edited, "", err
	}
	_, err = repo.Import(ctx, func(im *git.Importer) (_ git.Parent, err error) {
		edited.OID, err = im.Blob(strings.NewReader(content), int64(len(content)))
		return "", err
	})
	return edited, content, err
}
