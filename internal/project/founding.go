package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
)

// founding is what a command has added to start a project, and takes back if it fails.
type founding struct {
	// dir is empty if the state directory was there already: it may hold settings or transcripts.
	dir string
	// line is empty if excludes had it already.
	excludes, line string
}

// found starts a project. If it fails, it leaves nothing.
func found(ctx context.Context, state statedir.Dir, repo *git.Repo) (h *home.Home, f founding, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, f.undo())
		}
	}()
	// Of two commands at once, only the one that makes the directory may remove it.
	if err := os.Mkdir(state.Path(), 0o700); err == nil {
		f.dir = state.Path()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, f, err
	}
	if f.dir != "" && repo != nil {
		prefix, err := repo.Prefix(state.Root)
		if err != nil {
			return nil, f, err
		}
		if line := git.IgnoreLine(prefix + scan.StateDir + "/"); !hasLine(repo.ExcludeFile(), line) {
			f.excludes, f.line = repo.ExcludeFile(), line
		}
	}
	if err := state.Protect(ctx, repo); err != nil {
		return nil, f, fmt.Errorf("create %s: %w", state.Path(), err)
	}
	h, err = create(ctx, state)
	return h, f, err
}

func (f founding) undo() error {
	if f.dir == "" {
		return nil
	}
	if err := os.RemoveAll(f.dir); err != nil || f.line == "" || !hasLine(f.excludes, f.line) {
		return err
	}
	return dropLine(f.excludes, f.line)
}

func hasLine(path, line string) bool {
	data, _ := os.ReadFile(path) // Protect reports a file that cannot be read.
	return slices.Contains(strings.Split(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n"), line)
}

// Abandon is Close after a failure. It removes a project that Ensure has just started, unless anything is on record there.
func (p *Project) Abandon(ctx context.Context) (removed bool, err error) {
	if p.founding.dir == "" {
		return false, p.Close()
	}
	// Tasks are added, and runs recorded, under this lock.
	lock, err := p.home.Dir.LockRun(context.WithoutCancel(ctx))
	if err != nil {
		return false, errors.Join(err, p.Close())
	}
	unused, err := store.Read(ctx, p.home.Store, func(tx *store.Tx) (bool, error) {
		tasks, tasksErr := tx.Tasks()
		last, runErr := tx.LastRun()
		settings, settingsErr := tx.Settings()
		return len(tasks) == 0 && last.ID == 0 && len(settings) == 0, errors.Join(tasksErr, runErr, settingsErr)
	})
	if err = errors.Join(err, p.Close()); err == nil && unused {
		err = p.founding.undo()
		removed = err == nil
	}
	return removed, errors.Join(err, lock.Unlock())
}
