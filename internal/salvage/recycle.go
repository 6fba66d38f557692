package salvage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// Scrub says what becomes of the ignored files of a worktree that belay made.
type Scrub struct {
	// Ignored is what git ignores there.
	Ignored []text.Raw
	// Since is when the worktree was ready. Files that changed later go to the
	// trash. Older ones came from belay's own set-up, and are deleted.
	Since time.Time
	// Caches names more cache directories. KeepCaches leaves them all in place.
	Caches     []string
	KeepCaches bool
}

func (s Scrub) isCache(repo *git.Repo, ignored text.Raw) bool {
	return isCacheAt(repo, ignored) || slices.Contains(s.Caches, path.Base(string(ignored)))
}

// InCache reports whether an ignored path is a cache directory, or lies in one.
func (s Scrub) InCache(repo *git.Repo, ignored text.Raw) bool {
	for at := string(ignored); at != "./"; at = path.Dir(strings.TrimSuffix(at, "/")) + "/" {
		if s.isCache(repo, text.Raw(at)) {
			return true
		}
	}
	return false
}

// Keepsakes lists the ignored paths that would go to the trash.
func (s Scrub) Keepsakes(repo *git.Repo) []text.Raw {
	disposable := func(at text.Raw) bool { return s.InCache(repo, at) || !changedSince(repo.Path(at), s.Since) }
	return slices.DeleteFunc(slices.Clone(s.Ignored), disposable)
}

// Changed returns a file's ctime. Unlike the modification time, copying or unpacking cannot set it back.
func Changed(path string) (time.Time, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return time.Time{}, &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	return time.Unix(stat.Ctim.Unix()), nil
}

// Recycle resets a worktree to its HEAD, and empties its submodules.
func (o *Opened) Recycle(ctx context.Context, scrub Scrub) error {
	state := o.tree.state
	if err := scrub.run(ctx, state, o.tree.trash); err != nil || len(state.Entries) == 0 {
		return err
	}
	plan, err := NewPlan(ctx, state.Repo, state.Head)
	if err != nil {
		return err
	}
	for _, entry := range state.Entries {
		plan.Reset(entry.Path)
	}
	return o.Apply(ctx, plan)
}

// Remove deletes a worktree.
func (o *Opened) Remove(ctx context.Context, scrub Scrub) error {
	// The caches go with the rest.
	scrub.KeepCaches = true
	if err := scrub.run(ctx, o.tree.state, o.tree.trash); err != nil {
		return err
	}
	return RemoveAll(string(o.tree.state.Repo.Top))
}

// Stow moves a directory that git cannot read to the trash, whole.
func (t Trash) Stow(dir string) error { return t.keep(dir, text.Raw(filepath.Base(dir))) }

// run deletes or moves to the trash a tree's ignored files, submodules and nested repositories.
func (s Scrub) run(ctx context.Context, state *scan.State, trash Trash) error {
	repo, lastCache := state.Repo, ""
	for _, at := range s.Ignored {
		if lastCache != "" && strings.HasPrefix(string(at), lastCache) {
			continue // A cache that ignores itself, as .venv does, is listed along with its contents.
		}
		cache := s.isCache(repo, at)
		if cache {
			lastCache = strings.TrimSuffix(string(at), "/") + "/"
		}
		var err error
		switch {
		case cache && s.KeepCaches:
		case !cache && changedSince(repo.Path(at), s.Since):
			err = trash.keep(repo.Path(at), at)
		default:
			err = RemoveAll(repo.Path(at))
		}
		// A listing may name a directory and then what is in it.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	submodules, err := repo.Submodules(ctx)
	if err != nil {
		return err
	}
	for _, submodule := range submodules {
		if err := s.empty(ctx, repo, submodule.Path, trash); err != nil {
			return err
		}
	}
	for _, entry := range state.Entries {
		if entry.Nested != nil && scan.Fingerprint(repo, name(entry.Path)).Kind == scan.Repository {
			if err := trash.In(entry.Path).removeTree(ctx, entry.Nested.Repo); err != nil {
				return err
			}
		}
	}
	return nil
}

// empty removes a submodule's files and git directory. A git directory in which
// something was committed or stashed goes to the trash.
func (s Scrub) empty(ctx context.Context, outer *git.Repo, at text.Raw, trash Trash) error {
	if scan.Fingerprint(outer, at).Kind != scan.Repository {
		return nil
	}
	repo, err := scan.OpenNested(ctx, outer, at)
	if err != nil {
		return err
	}
	state, err := scan.Read(ctx, repo, nil)
	if err != nil {
		return err
	}
	if s.Ignored, err = repo.Ignored(ctx); err != nil {
		return err
	}
	moves, err := repo.Reflog(ctx, 1000)
	if err == nil {
		err = s.run(ctx, state, trash.In(at))
	}
	inside := strings.HasPrefix(string(repo.GitDir), string(outer.GitDir)+"/") || string(repo.GitDir) == repo.Path(".git")
	switch {
	case err != nil || !inside:
	case len(state.Stashes) > 0 || slices.ContainsFunc(moves, git.Move.Made):
		err = trash.keep(string(repo.GitDir), at+"/.git")
	default:
		err = RemoveAll(string(repo.GitDir))
	}
	if err != nil {
		return err
	}
	if err := RemoveAll(string(repo.Top)); err != nil {
		return err
	}
	return os.Mkdir(string(repo.Top), 0o777)
}

// changedSince reports whether anything under root changed since the given time. What cannot be read counts as changed.
func changedSince(root string, since time.Time) bool {
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		changed, statErr := Changed(path)
		if err == nil && statErr == nil && changed.Before(since) {
			return nil
		}
		return fmt.Errorf("%s may have changed", path)
	}) != nil
}

// RemoveAll deletes a directory that holds nobody's work, also where it is read-only, as Go's module cache is.
func RemoveAll(root string) error {
	if err := os.RemoveAll(root); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o700)
	})
	return errors.Join(err, os.RemoveAll(root))
}
