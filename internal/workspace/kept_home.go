package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
)

// A sandbox's HOME has its agent's conversation. It outlives the sandbox, beside the worktrees, so that a message can go on with that.
const (
	homesDir = "homes"
	// homeAge is how long a HOME is kept, and maxHome how large it may be.
	homeAge = 30 * 24 * time.Hour
	maxHome = 256 << 20
)

func (s *sandboxed) keptHome() string {
	return filepath.Join(filepath.Dir(string(s.a.Repo.Top)), homesDir, s.a.Task.ID.String())
}

// keepHome moves the HOME out of a sandbox that is about to be cleared.
func (s *sandboxed) keepHome() error {
	if s.keeps || s.toRelease == "" || s.a.Row.Conversation.ID == "" {
		return nil
	}
	home, kept := (&box.Box{Dir: sandbox.BoxOf(string(s.toRelease))}).Home(), s.keptHome()
	if _, err := os.Lstat(home); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := checkSize(home); err != nil {
		return err
	}
	if err := errors.Join(salvage.RemoveAll(kept), os.MkdirAll(filepath.Dir(kept), 0o700)); err != nil {
		return err
	}
	if err := os.Rename(home, kept); err != nil {
		return err
	}
	return os.Chtimes(kept, time.Time{}, time.Now())
}

func checkSize(home string) error {
	var size int64
	return filepath.WalkDir(home, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		size += info.Size()
		if size > maxHome {
			return fmt.Errorf("the sandbox's HOME is over %d MiB", maxHome>>20)
		}
		return nil
	})
}

// PruneHomes removes the sandboxes' HOMEs that are kept beside the worktrees in root: the old ones, or all.
func PruneHomes(root string, all bool) error {
	dir := filepath.Join(root, homesDir)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if all {
		return salvage.RemoveAll(dir)
	}
	for _, entry := range entries {
		if info, infoErr := entry.Info(); infoErr == nil && time.Since(info.ModTime()) > homeAge {
			err = errors.Join(err, salvage.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
