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
	return fmt.Errorf("%w; %s", err, StillHeld(lock))
}

// StillHeld says what a person can do about locks that belay has left in place.
func StillHeld(locks ...string) string {
	return "a git or an editor that is still running may hold " + text.ShellLine(locks) + "; try again once it has finished"
}

// Locks returns the lock files that would stop a commit.
func (r *Repo) Locks() (locks []string, err error) {
	for _, path := range []string{
		r.private("index.lock"), r.private("HEAD.lock"), r.shared("packed-refs.lock"), r.shared("config.lock"),
		r.private(reftableLock), r.shared(reftableLock),
	} {
		if _, err := os.Lstat(path); err == nil && !slices.Contains(locks, path) {
			locks = append(locks, path)
		}
	}
	err = filepath.WalkDir(r.shared("refs"), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || entry.IsDir() || !strings.HasSuffix(path, ".lock"):
			return err
		}
		locks = append(locks, path)
		return nil
	})
	return locks, err
}
