package run

import (
	"context"

	"github.com/belay-run/belay/internal/salvage"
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
			a.neighbours = append(a.neighbours, path)
		}
	}
	return nil
}
