package run

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// findNeighbours tells other tasks' changes in a shared tree from the user's,
// which are those that the run's first task there found. It needs the tree's lock.
func (a *attempt) findNeighbours(ctx context.Context) error {
	if a.place.Isolation != task.SharedTree {
		return nil
	}
	dirty := map[text.Raw]bool{}
	for _, start := range a.row.Starts {
		if start.Commit == "" || start.Clean {
			continue
		}
		manifest, err := salvage.Read(ctx, start.Repo, start.Commit)
		if err != nil {
			return err
		}
		for _, item := range manifest.Items {
			dirty[item.Path] = true
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.usersPaths == nil {
		a.usersPaths = dirty
	}
	for path := range dirty {
		if !a.usersPaths[path] {
			a.row.Neighbours = append(a.row.Neighbours, path)
		}
	}
	return nil
}

// askedByNeighbour reports whether a task that overlapped with this one has asked about the same lost edits.
func (a *attempt) askedByNeighbour(tx *store.Tx, d *record.Decision) (bool, error) {
	if a.place.Isolation != task.SharedTree {
		return false, nil
	}
	open, err := tx.OpenDecisions(0)
	return slices.ContainsFunc(open, func(other *record.Decision) bool {
		return other.Kind == d.Kind && other.CreatedAt.After(a.row.Started) && other.Repo.Top == d.Repo.Top && slices.Equal(other.Paths, d.Paths)
	}), err
}
