package stalelock

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// gitsLock matches git's own locks, by their paths in the directory of a repository, of its worktrees or of its submodules.
// Other programs keep locks there too, by rules of their own.
var gitsLock = text.Pattern(`^((worktrees|modules)/.+/)?((index|config|shallow|packed-refs|[A-Z_]+|(refs|reftable)/.+)\.lock|packed-refs\.new)$`)

// find returns the repository's locks whose times are wanted.
func find(repo *git.Repo, wanted func(made time.Time) bool) (locks, error) {
	found, root := locks{}, string(repo.CommonDir)
	return found, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission):
			return nil
		case err != nil:
			return err
		case entry.IsDir() && hasNoLocks(root, name):
			return fs.SkipDir
		case !entry.Type().IsRegular() || !strings.HasSuffix(name, ".lock") && !strings.HasSuffix(name, ".new"):
			return nil
		}
		if info, err := entry.Info(); err == nil && gitsLock().MatchString(name) && wanted(info.ModTime()) {
			found[filepath.Join(root, name)] = info
		}
		return nil
	})
}

// hasNoLocks reports whether a directory is one of those in a git directory that need no search, such as objects.
func hasNoLocks(root, name string) bool {
	parent, base := filepath.Split(name)
	switch base {
	case ".", "refs", "reftable", "worktrees", "modules":
		return false
	}
	if parent == "" {
		return true
	}
	_, err := os.Lstat(filepath.Join(root, parent, "HEAD"))
	return err == nil && !strings.Contains("/"+parent, "/refs/")
}

// sharedLock matches the locks that a git in any of a repository's working trees can take.
var sharedLock = text.Pattern(`^(config\.|shallow\.|packed-refs\.|refs/|reftable/)`)

// ofAnotherTree reports whether only a git in another working tree than repo's can have taken a lock.
func ofAnotherTree(repo *git.Repo, lock string) bool {
	if name, own := strings.CutPrefix(lock, string(repo.GitDir)+"/"); own {
		return strings.HasPrefix(name, "worktrees/")
	}
	return !sharedLock().MatchString(strings.TrimPrefix(lock, string(repo.CommonDir)+"/"))
}
