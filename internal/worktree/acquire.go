package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/userdir"
)

// Need describes the worktree that a task needs, with Branch checked out at Commit.
type Need struct {
	Task   task.ID
	Branch string
	Commit git.OID
	// Caches names more cache directories.
	Caches []string
	// Claimed are the paths that other tasks will come back to, even if somebody has deleted them.
	Claimed []text.Raw
	// Preferred is the path to give it, if that is one of the pool's and is free.
	Preferred text.Raw
}

// Acquire locks a worktree for a task.
// Order: lock it, so that nothing prunes it, then change its files.
func (p Pool) Acquire(ctx context.Context, need Need) (*git.Repo, error) {
	if err := userdir.Claim(p.Root, p.Project); err != nil {
		return nil, err
	}
	for {
		path, recycled, err := p.claim(ctx, need)
		if err != nil {
			return nil, err
		}
		crash.At(crash.WorktreeClaimed)
		repo, err := p.Open(ctx, path)
		if err == nil && recycled {
			err = reuse(ctx, repo, need)
		} else if err == nil {
			err = repo.Fill(ctx)
		}
		if err == nil {
			return repo, repo.PointHead(ctx, need.Branch, need.Commit)
		}
		if !recycled || ctx.Err() != nil {
			return nil, err
		}
		// Somebody changed the idle worktree. Leave it for the janitor, which saves what it holds, and claim another.
		if err := p.Repo.Administer(ctx, func(a git.Admin) error { return a.Unlock(ctx, path) }); err != nil {
			return nil, err
		}
	}
}

// reuse checks out the task's commit in an idle worktree. It fails if the worktree holds anything but its commit and caches.
func reuse(ctx context.Context, repo *git.Repo, need Need) error {
	dirty, ignored, err := repo.Extras(ctx)
	if err != nil {
		return err
	}
	operation, err := repo.Operation(ctx)
	if err != nil {
		return err
	}
	scrub := salvage.Scrub{Caches: need.Caches}
	if dirty || operation != "" || slices.ContainsFunc(ignored, func(at text.Raw) bool { return !scrub.InCache(repo, at) }) {
		return errors.New("it has changed while idle")
	}
	return repo.DetachClean(ctx, need.Commit)
}

// claim locks an idle worktree for the task or, if there is none, adds a new one.
func (p Pool) claim(ctx context.Context, need Need) (path string, recycled bool, err error) {
	reason := lockPrefix + need.Task.String()
	err = p.Repo.Administer(ctx, func(a git.Admin) error {
		all, err := a.List(ctx)
		if err != nil {
			return err
		}
		if path, recycled = p.choose(p.slots(all), need); recycled {
			if err := os.Remove(path + idleSuffix); err != nil {
				return err
			}
			return a.Lock(path, reason)
		}
		if err := unmark(path); err != nil {
			return err
		}
		return a.Add(ctx, path, need.Commit, reason)
	})
	return path, recycled, err
}

// choose returns the preferred path if it can, else that of an idle worktree, else one that is not in use.
func (p Pool) choose(slots []Slot, need Need) (path string, idle bool) {
	unused := func(path text.Raw) bool {
		_, err := os.Lstat(string(path))
		return err != nil && !slices.Contains(need.Claimed, path) && !slices.ContainsFunc(slots, func(s Slot) bool { return s.Path == path })
	}
	if slices.ContainsFunc(slots, func(s Slot) bool { return s.Idle && s.Path == need.Preferred }) {
		return string(need.Preferred), true
	} else if filepath.Dir(string(need.Preferred)) == p.Root && unused(need.Preferred) {
		return string(need.Preferred), false
	}
	if i := slices.IndexFunc(slots, func(s Slot) bool { return s.Idle }); i >= 0 {
		return string(slots[i].Path), true
	}
	for n := 1; ; n++ {
		if path = filepath.Join(p.Root, "w"+strconv.Itoa(n)); unused(text.Raw(path)) {
			return path, false
		}
	}
}
