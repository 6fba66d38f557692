package rescue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/work"
)

// keepPoppedStashes saves the task's stashes that are gone without their changes having come back.
// All worktrees share one list of stashes, so an agent beside this one may have popped or dropped them.
func (r *Rescued) keepPoppedStashes(ctx context.Context) error {
	a := r.a
	last, saved := salvage.Snapshot{}, false
	if a.Place.Worktree != "" && a.Result.So.Stashed {
		last, saved = work.SnapshotOf(a.Result.Saved, a.Repo)
	}
	if !saved {
		return nil
	}
	made, err := a.Repo.LooseCommits(ctx, a.Row.Started.Add(-time.Second))
	if err != nil {
		return err
	}
	listed, err := a.Repo.Stashes(ctx)
	if err != nil {
		return err
	}
	for _, commit := range made {
		isOwn := strings.HasPrefix(commit.Subject, "WIP on "+a.Place.Branch+":") || strings.HasPrefix(commit.Subject, "On "+a.Place.Branch+":")
		if !isOwn || slices.ContainsFunc(listed, func(stash git.Stash) bool { return stash.OID == commit.OID }) {
			continue
		}
		if back, err := cameBack(ctx, a.Repo, commit.OID, last.Commit); err != nil {
			return err
		} else if back {
			continue
		}
		if err := r.keepStash(ctx, commit.OID); err != nil {
			return err
		}
	}
	return nil
}

// cameBack reports whether a snapshot differs from a stash's base in every file that the stash has.
func cameBack(ctx context.Context, repo *git.Repo, stash, snapshot git.OID) (bool, error) {
	view, err := salvage.View(ctx, repo)
	if err != nil {
		return false, err
	}
	untracked, err := view.Resolve(ctx, string(stash)+"^3")
	if err != nil {
		return false, err
	}
	edited, editedErr := view.Deltas(ctx, stash+"^", stash)
	added, addedErr := view.Deltas(ctx, "", untracked)
	now, nowErr := view.Deltas(ctx, stash+"^", snapshot)
	return !slices.ContainsFunc(append(edited, added...), func(stashed git.Delta) bool {
		return !slices.ContainsFunc(now, func(d git.Delta) bool { return d.Path == stashed.Path })
	}), errors.Join(editedErr, addedErr, nowErr)
}

func (r *Rescued) keepStash(ctx context.Context, stash git.OID) error {
	a := r.a
	snapshot, err := salvage.Take(ctx, salvage.Request{
		State: &scan.State{Repo: a.Repo, Head: a.Head()}, Loose: []git.OID{stash}, Subject: fmt.Sprintf("task %d, a stash that is gone", a.Task.ID),
	})
	if err == nil {
		snapshot, err = r.keep(ctx, snapshot)
	}
	if err == nil {
		a.Notef("one of its stashes was dropped, or popped in another worktree; it is saved at %s", snapshot.Ref)
	}
	return err
}
