package decision

import (
	"context"
	"errors"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/worktree"
)

// Find returns a decision, open or answered, with its repository where that is
// now. The stored path is another directory's once the project is moved or copied.
func Find(ctx context.Context, h *home.Home, id task.DecisionID) (*record.Decision, error) {
	q, err := store.Read(ctx, h.Store, func(tx *store.Tx) (*record.Decision, error) { return tx.Decision(id) })
	if err != nil || q.Kind == task.Destroyed {
		return q, err
	}
	repos, err := h.Repos(ctx)
	if err != nil {
		return nil, err
	}
	for _, repo := range repos {
		if repo.Top == q.Repo.Top {
			return q, nil
		}
		if kept, err := inKeptWorktree(ctx, h, q, repo); err != nil || kept {
			return q, err
		}
	}
	for _, repo := range repos {
		commit, err := salvage.Resolve(ctx, repo, q.Ref)
		if err != nil || commit == q.Commit {
			q.Repo = repo
			return q, err
		}
	}
	return nil, fault.Refused.Errorf("decision %d is about the repository %s, which is no longer in this project; move it back first", id, q.Repo.Top)
}

// inKeptWorktree reports whether a decision is about a worktree of checkout that its task still has.
func inKeptWorktree(ctx context.Context, h *home.Home, q *record.Decision, checkout *git.Repo) (bool, error) {
	t, err := h.Task(ctx, q.TaskID)
	if fault.KindOf(err) == fault.NotFound {
		return false, nil
	} else if err != nil || t.Place.Worktree != q.Repo.Top {
		return false, err
	}
	_, err = worktree.Pool{Repo: checkout}.Open(ctx, string(q.Repo.Top))
	if errors.Is(err, git.ErrNotRepository) {
		return false, nil
	}
	return err == nil, err
}

// worktreeGone reports whether the worktree that a decision is about has been removed. Find then
// points the decision at the project's own directory, where the same paths are the user's.
func worktreeGone(t *record.Task, q *record.Decision) bool {
	return t.Place.Isolation == task.OwnWorktree && t.Place.Worktree != q.Repo.Top
}
