// Package mergequeue brings finished tasks onto their target branch, one at a time.
package mergequeue

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// Queue lets tasks merge in the order that they come.
type Queue struct{ turn *semaphore.Weighted }

// New returns an empty queue.
func New() Queue { return Queue{semaphore.NewWeighted(1)} }

// Enter waits for the caller's turn, which lasts until it calls leave.
func (q Queue) Enter(ctx context.Context) (leave func(), err error) {
	if q.turn.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	return func() { q.turn.Release(1) }, nil
}

// Side is a named commit that a task's commit must be merged with.
type Side struct {
	Name   string
	Commit git.OID
}

// Conflict is the error of a merge that git cannot finish by itself.
type Conflict struct {
	With  Side
	Paths []string
}

func (c *Conflict) Error() string {
	return fmt.Sprintf("it conflicts with %s in %s", c.With.Name, text.Paths(c.Paths, len(c.Paths)))
}

// Merge returns a commit that contains tip and each of sides, and the merge commits
// that it made. It changes no ref and no file. The error may be a *Conflict.
func Merge(ctx context.Context, repo *git.Repo, tip git.OID, sides []Side, subject string, sign bool) (merged git.OID, made []git.OID, err error) {
	for _, side := range sides {
		fork, err := repo.MergeBase(ctx, side.Commit, tip)
		switch {
		case err != nil:
			return "", nil, err
		case fork == side.Commit:
			continue
		case fork == tip:
			tip = side.Commit
			continue
		case fork == "":
			return "", nil, fmt.Errorf("it shares no history with %s", side.Name)
		}
		tree, conflicts, err := repo.MergeTree(ctx, side.Commit, tip)
		if err != nil {
			return "", nil, err
		}
		if tree == "" {
			return "", nil, &Conflict{side, text.Convert[string](conflicts)}
		}
		if tip, err = repo.Commit(ctx, tree, subject, sign, side.Commit, tip); err != nil {
			return "", nil, err
		}
		made = append(made, tip)
	}
	return tip, made, nil
}
