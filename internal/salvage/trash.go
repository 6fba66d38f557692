package salvage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// TrashAge is how long files stay in the trash.
const TrashAge = 30 * 24 * time.Hour

const trashStamp = "20060102T150405.000000Z"

// Trash is a directory for files that must be neither lost nor put into git.
// It is made when the first one arrives.
type Trash string

// NewTrash names a new trash directory in dir, for the files that one operation removes.
func NewTrash(dir string) Trash {
	return Trash(filepath.Join(dir, time.Now().UTC().Format(trashStamp)))
}

// Used reports whether anything was moved there.
func (t Trash) Used() bool {
	_, err := os.Stat(string(t))
	return err == nil
}

// PruneTrash removes the trash directories in dir that are older than TrashAge.
func PruneTrash(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if made, parseErr := time.Parse("20060102T150405Z", entry.Name()); parseErr == nil && time.Since(made) > TrashAge {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func isCacheAt(repo *git.Repo, ignored text.Raw) bool {
	// Cargo, and others, mark their build directory as a cache.
	_, err := os.Stat(repo.Path(ignored + "/CACHEDIR.TAG"))
	return err == nil || strings.HasSuffix(string(ignored), "/") && scan.IsCache(path.Base(string(ignored)))
}

// In is the part of the trash for what comes from one directory.
func (t Trash) In(at text.Raw) Trash { return Trash(filepath.Join(string(t), string(at))) }

// keep moves the file or directory at from into the trash, under the name as.
func (t Trash) keep(from string, as text.Raw) error {
	to := string(t.In(as))
	// Between two disks, a rename does not tell that the file is missing.
	_, err := os.Lstat(from)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(to), 0o700)
	}
	if err == nil {
		err = os.Rename(from, to)
	}
	// Worktrees may be on another disk.
	if errors.Is(err, syscall.EXDEV) {
		said := &text.TailBuffer{Limit: 1000}
		mv := proc.Command{Argv: []string{"mv", "--", filepath.Clean(from), to}, Env: proc.Environ(), Stderr: said}
		var exit proc.Exit
		exit, err = proc.Run(context.Background(), mv)
		if exit.Code != 0 {
			err = errors.New(text.Line(said.String(), 1000))
		}
	}
	if err != nil {
		return fmt.Errorf("move %s out of the way: %w", text.Path(from), err)
	}
	return nil
}

// removeTree deletes a working tree that a snapshot has saved. Its ignored files, other than caches, go to the
// trash first. So does its git directory, since no snapshot holds the settings and reflogs.
func (t Trash) removeTree(ctx context.Context, repo *git.Repo) error {
	ignored, err := repo.Ignored(ctx)
	if err != nil {
		return err
	}
	caches := map[string]bool{}
	for _, at := range ignored {
		if isCacheAt(repo, at) {
			caches[repo.Path(at)] = true
			continue
		}
		// A listing may name a directory and then what is in it.
		if err := t.keep(repo.Path(at), at); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// A submodule depends on this git directory, so inner repositories go first.
	if err := t.removeInner(ctx, repo, caches); err != nil {
		return err
	}
	if err := t.keep(repo.Path(".git"), ".git"); err != nil {
		return err
	}
	return os.RemoveAll(string(repo.Top))
}

// removeInner removes the repositories inside repo, which have ignored files
// and git directories of their own. What it cannot look into goes to the trash whole.
func (t Trash) removeInner(ctx context.Context, repo *git.Repo, caches map[string]bool) error {
	return filepath.WalkDir(string(repo.Top), func(dir string, entry fs.DirEntry, err error) error {
		at := text.Raw(strings.TrimPrefix(dir, string(repo.Top)+"/"))
		switch {
		case errors.Is(err, fs.ErrPermission):
			if err = os.Chmod(dir, 0o700); err == nil {
				err = t.keep(dir, at)
			}
		case err != nil || !entry.IsDir() || dir == string(repo.Top):
			return err
		case caches[dir] || at == ".git":
		case scan.Fingerprint(repo, at).Kind != scan.Repository:
			return nil
		default:
			if inner, openErr := scan.OpenNested(ctx, repo, at); openErr == nil {
				err = t.In(at).removeTree(ctx, inner)
			} else {
				err = t.keep(dir, at)
			}
		}
		return cmp.Or(err, filepath.SkipDir)
	})
}
