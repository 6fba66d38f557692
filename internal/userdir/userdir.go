// Package userdir lays out the user's state directory, where belay keeps what must not lie inside a project.
package userdir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// Path is the path of something in that directory.
func Path(names ...string) (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		state = filepath.Join(os.Getenv("HOME"), ".local", "state")
	}
	if !filepath.IsAbs(state) {
		return "", errors.New("HOME is not set; set it, or XDG_STATE_HOME, to a directory that you can write")
	}
	return filepath.Join(append([]string{proc.Resolve(state), "belay"}, names...)...), nil
}

// NameFor returns a directory name that stands for path, and that a person can recognise.
func NameFor(path string) string {
	sum := sha256.Sum256([]byte(path))
	return fmt.Sprintf("%s-%x", text.Head(filepath.Base(strings.TrimSuffix(path, "/.git")), 100), sum[:4])
}

// ownerFile names, in a directory of worktrees, the project that they belong to.
const ownerFile = ".belay-project"

// Claim makes dir, and records that the worktrees in it are those of the project at root.
func Claim(dir, root string) error {
	if Owner(dir) == root {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, ownerFile), []byte(root), 0o600)
}

// Owner returns the root of the project that has claimed dir, or "".
func Owner(dir string) string {
	root, _ := os.ReadFile(filepath.Join(dir, ownerFile)) // Most directories have none.
	return string(root)
}

// Release removes a claimed directory, if nothing else is left in it.
func Release(dir string) error {
	_ = os.Remove(filepath.Join(dir, Features)) // It goes only if it is there and empty.
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 1 || entries[0].Name() != ownerFile {
		return nil //nolint:nilerr // What cannot be listed stays.
	}
	return os.RemoveAll(dir)
}

// Features is the directory, in a claimed one, that holds the worktrees of features.
const Features = "features"
