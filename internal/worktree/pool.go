// Package worktree makes, prepares and recycles the worktrees that tasks run in.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/disk"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const (
	lockPrefix = "belay: task "
	// Beside each worktree, one file says that it is idle and at which commit,
	// and another that it is set up and since when.
	idleSuffix, readySuffix = ".idle", ".ready"
)

// errForeign reports a worktree of another repository, such as the one that the project was copied from.
var errForeign = fmt.Errorf("it is another repository's: %w", git.ErrNotRepository)

// Pool is a project's task worktrees. A worktree keeps its path for life, since
// caches such as a Python environment hold that path.
type Pool struct {
	// Repo is the project's own working tree.
	Repo *git.Repo
	Root string
	// Project is the root of the project that Root belongs to.
	Project string
	// Former reports whether a directory used to be Root. Its worktrees are listed, but never used again.
	Former func(root string) bool
}

// Slot is one worktree of a pool.
type Slot struct {
	git.Worktree
	// Task is the one that belay locked it for, or 0.
	Task task.ID
	// Idle says that the worktree was recycled, and is free for the next task.
	Idle bool
}

// Slots lists the pool's worktrees.
func (p Pool) Slots(ctx context.Context) ([]Slot, error) {
	if _, err := os.Stat(filepath.Join(string(p.Repo.CommonDir), "worktrees")); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	all, err := p.Repo.Worktrees(ctx)
	return p.slots(all), err
}

func (p Pool) slots(all []git.Worktree) (slots []Slot) {
	for _, w := range all {
		root := filepath.Dir(string(w.Path))
		if root != p.Root && (p.Former == nil || !p.Former(root)) {
			continue
		}
		slot := Slot{Worktree: w}
		if id, ours := strings.CutPrefix(w.Reason, lockPrefix); ours {
			slot.Task, _ = task.ParseID(id) // Anything else is somebody's own lock.
		}
		at, _ := os.ReadFile(string(w.Path) + idleSuffix) // Without the file it is not idle.
		slot.Idle = root == p.Root && !w.Locked && w.Branch == "" && w.Head != "" && w.Head == git.OID(at)
		slots = append(slots, slot)
	}
	return slots
}

// Open opens one of the pool's worktrees. One that has lost its .git would
// otherwise read as part of the repository around it.
func (p Pool) Open(ctx context.Context, path string) (*git.Repo, error) {
	repo, err := git.Open(ctx, path)
	// A power cut leaves an empty file.
	if link, statErr := os.Lstat(filepath.Join(path, ".git")); statErr == nil && link.Mode().IsRegular() && link.Size() == 0 {
		err = git.ErrNotRepository
	} else if err == nil && repo.Top == text.Raw(path) && repo.GitDir != repo.CommonDir && repo.CommonDir != p.Repo.CommonDir {
		err = errForeign
	} else if errors.Is(err, fs.ErrNotExist) || err == nil && (repo.Top != text.Raw(path) || repo.CommonDir != p.Repo.CommonDir) {
		err = git.ErrNotRepository
	}
	if err != nil {
		return nil, fmt.Errorf("the worktree %s: %w", path, err)
	}
	return repo, nil
}

// MarkReady records that a worktree is set up. It returns once the file system's
// clock has ticked, so that every file of the set-up is older than the mark.
func MarkReady(path string) error {
	if err := disk.Sync(path); err != nil {
		return err
	}
	var first time.Time
	for {
		if err := os.WriteFile(path+readySuffix, []byte("\n"), 0o600); err != nil {
			return err
		}
		now, err := salvage.Changed(path + readySuffix)
		if first.IsZero() {
			first = now
		}
		if err != nil || now.After(first) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// ReadyAt is when a worktree was set up, or the zero time.
func ReadyAt(path string) time.Time {
	at, _ := salvage.Changed(path + readySuffix) // Without the file it is not ready.
	return at
}

// unmark removes a worktree's idle and ready files.
func unmark(path string) error {
	return errors.Join(os.RemoveAll(path+idleSuffix), os.RemoveAll(path+readySuffix))
}
