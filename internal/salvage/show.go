package salvage

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// WriteDiff writes a snapshot's uncommitted changes as a patch, those of nested
// repositories included. With only, it covers just those paths.
func WriteDiff(ctx context.Context, w io.Writer, repo *git.Repo, commit git.OID, only []text.Raw) error {
	manifest, err := Read(ctx, repo, commit)
	if err != nil {
		return err
	}
	v, err := vault.Of(ctx, repo)
	if err != nil {
		return err
	}
	return writeDiff(ctx, w, v.Repo, commit, manifest, "", only)
}

func writeDiff(ctx context.Context, w io.Writer, repo *git.Repo, commit git.OID, m Manifest, prefix string, only []text.Raw) error {
	var paths []text.Raw
	for _, path := range only {
		paths = append(paths, name(path))
	}
	if err := repo.WriteDiff(ctx, w, m.Head, commit, prefix, paths); err != nil {
		return err
	}
	for _, item := range m.Items {
		if item.Nested == nil || only != nil && !slices.Contains(paths, name(item.Path)) {
			continue
		}
		at := prefix + string(name(item.Path)) + "/"
		var err error
		if item.Nested.Pack != "" {
			_, err = fmt.Fprintf(w, "# %s is saved as a pack; restore it to see its changes\n", text.Path(at))
		} else if item.Nested.Commit != "" {
			err = writeDiff(ctx, w, repo, item.Nested.Commit, item.Nested.Manifest, at, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
