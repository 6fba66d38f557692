package decision

import (
	"context"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Find returns a decision, open or answered, with its repository where that is
// now. The stored path is another directory's once the project is moved or copied.
func Find(ctx context.Context, h *home.Home, id task.DecisionID) (*task.Decision, error) {
	q, err := store.Read(ctx, h.Store, func(tx *store.Tx) (*task.Decision, error) { return tx.Decision(id) })
	if err != nil {
		return nil, err
	}
	repos, err := h.Repos(ctx)
	if err != nil {
		return nil, err
	}
	for _, repo := range repos {
		if repo.Top == q.Repo.Top {
			return q, nil
		}
	}
	for _, repo := range repos {
		commit, err := repo.Resolve(ctx, string(q.Ref))
		if err != nil || commit == q.Commit {
			q.Repo = repo
			return q, err
		}
	}
	return nil, fault.Refused.Errorf("decision %d is about the repository %s, which is no longer in this project; move it back first", id, q.Repo.Top)
}
