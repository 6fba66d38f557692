package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// Namespace holds every ref that belay makes for itself.
const Namespace Ref = "refs/belay/"

const reftableLock = "reftable/tables.list.lock"

// namingLock adds the path of the reftable's lock to err, since git's own message leaves it out.
func (r *Repo) namingLock(err error) error {
	lock := r.shared(reftableLock)
	if _, statErr := os.Lstat(lock); !Busy(err) || statErr != nil {
		return err
	}
	return fmt.Errorf("%w; if no git is running, remove its lock with: rm %s", err, text.ShellWord(lock))
}

// ClearOwnLocks removes the lock files under Namespace, and returns the other
// lock files that would stop a commit. Call it only when no belay is writing.
func (r *Repo) ClearOwnLocks() (others []string, err error) {
	for _, path := range []string{
		r.private("index.lock"), r.private("HEAD.lock"), r.shared("packed-refs.lock"), r.shared("config.lock"),
		r.private(reftableLock), r.shared(reftableLock),
	} {
		if _, err := os.Lstat(path); err == nil && !slices.Contains(others, path) {
			others = append(others, path)
		}
	}
	err = filepath.WalkDir(r.shared("refs"), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || entry.IsDir() || !strings.HasSuffix(path, ".lock"):
			return err
		case strings.HasPrefix(path, r.shared(string(Namespace))+"/"):
			return os.Remove(path)
		}
		others = append(others, path)
		return nil
	})
	return others, err
}
