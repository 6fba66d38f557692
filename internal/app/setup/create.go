package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/vault"
)

// Created is what a command added to start a project, so that it can be removed if the command fails.
type Created struct {
	// dir is empty if the state directory was there already: it may hold settings or transcripts.
	dir string
	// line is empty if excludes had it already.
	excludes, line string
}

// Ensure opens the project that contains dir or, where there is none, starts one without settings at the top of dir's repository.
func Ensure(ctx context.Context, dir string) (*home.Home, Created, error) {
	here, err := statedir.At(dir)
	if err != nil {
		return nil, Created{}, err
	}
	repo, err := here.Repo(ctx)
	if err != nil || repo == nil {
		return nil, Created{}, cmp.Or(err, fault.Usage.Errorf("%s is not in a git repository; make it one with: git init", here.Root))
	}
	// A project further up is another repository's, whose work this is not.
	if nearest, err := statedir.Find(dir); err == nil && strings.HasPrefix(nearest.Root+"/", string(repo.Top)+"/") {
		h, err := home.Open(ctx, nearest)
		return h, Created{}, err
	}
	state := statedir.Dir{Root: string(repo.Top)}
	if err := app.MayChange(state); err != nil {
		return nil, Created{}, err
	}
	return create(ctx, state, repo)
}

// create starts a project. If it fails, it leaves nothing.
func create(ctx context.Context, state statedir.Dir, repo *git.Repo) (h *home.Home, f Created, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, f.undo())
		}
	}()
	if _, none := os.Lstat(state.Path()); none != nil && repo != nil {
		if err := vault.StartAfresh(ctx, repo); err != nil {
			return nil, f, err
		}
	}
	// Of two commands at once, only the one that makes the directory may remove it.
	if err := os.Mkdir(state.Path(), 0o700); err == nil {
		f.dir = state.Path()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, f, err
	}
	crash.At(crash.StateDirMade)
	if f.dir != "" && repo != nil {
		prefix, err := repo.Prefix(state.Root)
		if err != nil {
			return nil, f, err
		}
		if line := git.IgnoreLine(prefix + scan.StateDir + "/"); !statedir.HasLine(repo.ExcludeFile(), line) {
			f.excludes, f.line = repo.ExcludeFile(), line
		}
	}
	if err := state.Protect(repo); err != nil {
		return nil, f, fmt.Errorf("create %s: %w", state.Path(), err)
	}
	h, err = home.Create(ctx, state)
	crash.At(crash.StoreMade)
	return h, f, err
}

func (f Created) undo() error {
	if f.dir == "" {
		return nil
	}
	if err := os.RemoveAll(f.dir); err != nil || f.line == "" || !statedir.HasLine(f.excludes, f.line) {
		return err
	}
	return statedir.DropLine(f.excludes, f.line)
}

// Abandon closes h after a failure. It removes a project that was just started, unless anything is on record there.
func (f Created) Abandon(ctx context.Context, h *home.Home) (removed bool, err error) {
	if f.dir == "" {
		return false, h.Close()
	}
	// Tasks are added, and runs recorded, under this lock.
	lock, err := h.Dir.LockRun(context.WithoutCancel(ctx))
	if err != nil {
		return false, errors.Join(err, h.Close())
	}
	unused, err := store.Read(ctx, h.Store, func(tx *store.Tx) (bool, error) {
		tasks, tasksErr := tx.Tasks()
		last, runErr := tx.LastRun()
		settings, settingsErr := tx.Settings()
		return len(tasks) == 0 && last.ID == 0 && len(settings) == 0, errors.Join(tasksErr, runErr, settingsErr)
	})
	if err = errors.Join(err, h.Close()); err == nil && unused {
		err = f.undo()
		removed = err == nil
	}
	return removed, errors.Join(err, lock.Unlock())
}
