package salvage

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/git"
)

// Reuse returns s as the snapshot on ref, if that holds the same work, so that
// an attempt that changed nothing adds no ref. Otherwise it returns s.
func Reuse(ctx context.Context, s Snapshot, ref git.Ref) (Snapshot, error) {
	if ref == "" || len(s.Missing) > 0 {
		return s, nil
	}
	commit, err := s.Repo.Resolve(ctx, string(ref))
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
