package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Release says how a worktree is given up.
type Release struct {
	// Task, if set, is the one that gives it up.
	Task task.ID
	// Door saves the worktree before it is changed. Release fills in its State.
	Door salvage.Door
	// Caches names more cache directories, and KeepCaches hands them all to the next task.
	Caches     []string
	KeepCaches bool
	// Remove deletes the worktree instead of recycling it.
	Remove bool
	// First, if set, runs before the worktree is touched, to clear what belongs with it. An error stops the release.
	First func(salvage.Door) error
}

// Release saves what a worktree holds, then recycles or removes it. If that
// cannot be saved it stays as it is. It can be repeated after a kill.
func (p Pool) Release(ctx context.Context, path string, how Release) error {
	slot, err := p.slot(ctx, path)
	if err != nil {
		return err
	} else if how.Task != 0 && (slot.Idle || slot.Task != 0 && slot.Task != how.Task) {
		// Somebody deleted the task's worktree, and this is another at the same path.
		return nil
	} else if slot.Locked && slot.Task == 0 {
		return fmt.Errorf("somebody has locked it; unlock it with: git worktree unlock %s", text.Path(path))
	}
	repo, err := p.Open(ctx, path)
	if errors.Is(err, errForeign) {
		return nil
	}
	if how.First != nil {
		if err := how.First(how.Door); err != nil {
			return err
		}
	}
	if errors.Is(err, git.ErrNotRepository) {
		if err := how.Door.Trash.Stow(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return p.forget(ctx, path)
	} else if err != nil {
		return err
	}
	state, ignored, flagged, err := inspect(ctx, repo, slot, how.Remove)
	if err != nil {
		return err
	}
	scrub := salvage.Scrub{Ignored: ignored, Since: ReadyAt(path), Caches: how.Caches, KeepCaches: how.KeepCaches}
	door := how.Door
	door.State = state
	if state.Branch == "" {
		own, err := repo.Commits(ctx, git.Range{Tips: []git.OID{state.Head}, NotBranches: true, NotRemotes: true, Limit: 1})
		if err != nil {
			return err
		}
		door.HeadKept = len(own) == 0
	}
	opened, err := door.OpenAll(ctx)
	if err != nil {
		return err
	}
	// A worktree cannot be reused if it has state that a checkout would not undo.
	hasNested := slices.ContainsFunc(state.Entries, func(e scan.Entry) bool { return e.Nested != nil })
	if how.Remove || state.Head == "" || state.Operation != "" || flagged || hasNested {
		if err := opened.Remove(ctx, scrub); err != nil {
			return err
		}
		crash.At(crash.WorktreeCleared)
		return p.forget(ctx, path)
	}
	if err := opened.Recycle(ctx, scrub); err != nil {
		return err
	}
	crash.At(crash.WorktreeRecycled)
	if err := repo.PointHead(ctx, "", state.Head); err != nil {
		return err
	}
	crash.At(crash.WorktreeCleared)
	return p.Repo.Administer(ctx, func(a git.Admin) error {
		if err := unmark(path); err != nil {
			return err
		}
		if err := os.WriteFile(path+idleSuffix, []byte(state.Head), 0o600); err != nil || !slot.Locked {
			return err
		}
		return a.Unlock(ctx, path)
	})
}

// inspect reads a worktree's state, its ignored files and whether any path has an index flag.
// It skips the full scan for a clean worktree that will be recycled.
func inspect(ctx context.Context, repo *git.Repo, slot Slot, removing bool) (state *scan.State, ignored []text.Raw, flagged bool, err error) {
	var group errgroup.Group
	group.Go(func() error {
		paths, err := repo.Flagged(ctx, false)
		flagged = len(paths) > 0
		return err
	})
	dirty, ignored, err := repo.Extras(ctx)
	// That listing does not name a directory which ignores itself, as .venv does.
	if err == nil && len(ignored) > 0 {
		ignored, err = repo.Ignored(ctx)
	}
	if err = errors.Join(err, group.Wait()); err != nil {
		return nil, nil, false, err
	}
	operation, err := repo.Operation(ctx)
	if err != nil {
		return nil, nil, false, err
	}
	if !dirty && !flagged && !removing && slot.Branch != "" && slot.Head != "" && operation == "" {
		return &scan.State{Repo: repo, Head: slot.Head, Branch: text.Raw(slot.Branch.Short())}, ignored, false, nil
	}
	state, err = scan.Read(ctx, repo, nil)
	return state, ignored, flagged, err
}

// slot finds the worktree at path. It returns the zero Slot if git does not list one.
func (p Pool) slot(ctx context.Context, path string) (Slot, error) {
	slots, err := p.Slots(ctx)
	if i := slices.IndexFunc(slots, func(s Slot) bool { return string(s.Path) == path }); i >= 0 {
		return slots[i], err
	}
	return Slot{}, err
}

func (p Pool) forget(ctx context.Context, path string) error {
	return p.Repo.Administer(ctx, func(a git.Admin) error {
		all, err := a.List(ctx)
		if err == nil && slices.ContainsFunc(all, func(w git.Worktree) bool { return string(w.Path) == path }) {
			err = a.Forget(ctx, path)
		}
		return errors.Join(err, unmark(path))
	})
}

// Reserve takes an idle worktree out of the pool, and reports whether it still was in it.
func (p Pool) Reserve(ctx context.Context, path string) (reserved bool, err error) {
	err = p.Repo.Administer(ctx, func(git.Admin) error {
		err := os.Remove(path + idleSuffix)
		reserved = err == nil
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return reserved, err
}
