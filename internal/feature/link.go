package feature

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/userdir"
)

// A feature's worktree lies outside its project, where no test runner or linter finds it. A link in the project leads there.

// findWorktree returns where the worktree of a feature is, or would be.
func findWorktree(family statedir.Dir, checkout *git.Repo, slug string) (string, error) {
	if err := relink(family, checkout); err != nil {
		return "", err
	}
	link := filepath.Join(family.Features(), slug)
	if target, err := os.Readlink(link); err == nil {
		return target, nil
	} else if _, err := os.Lstat(link); err == nil {
		return link, nil
	}
	pool, err := family.Worktrees()
	return filepath.Join(pool, userdir.Features, slug), err
}

// relinkAll is relink for a caller that has not opened the repository.
func relinkAll(ctx context.Context, family statedir.Dir) error {
	pool, err := family.Worktrees()
	if entries, _ := os.ReadDir(filepath.Join(pool, userdir.Features)); err != nil || len(entries) == 0 { // Most projects have no feature.
		return err
	}
	checkout, err := family.Repo(ctx)
	if err != nil || checkout == nil {
		return err
	}
	return relink(family, checkout)
}

// relink makes the links again that have gone with the project's state directory.
func relink(family statedir.Dir, checkout *git.Repo) error {
	tops, err := checkout.LinkedWorktrees()
	for _, top := range text.Convert[string](tops) {
		own := statedir.Dir{Root: top}
		if _, gone := os.Stat(top); gone == nil && own.Family() == family.Root && filepath.Base(filepath.Dir(top)) == userdir.Features {
			err = errors.Join(err, makeLink(top, own.Shown()))
		}
	}
	return err
}

func makeLink(worktree, link string) error {
	if _, err := os.Lstat(link); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(link), 0o700); err != nil {
		return err
	}
	if err := os.Symlink(worktree, link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// MakeLink comes before the feature's worktree is added. What an earlier project at the same path has left there is renamed.
func (f Feature) MakeLink(family statedir.Dir) error {
	if err := userdir.Claim(filepath.Dir(filepath.Dir(f.Worktree)), family.Root); err != nil {
		return err
	}
	if err := os.Rename(f.Worktree, f.Worktree+"."+time.Now().UTC().Format("20060102T150405")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return makeLink(f.Worktree, f.Link)
}

// RemoveLink follows the removal of the feature's worktree.
func (f Feature) RemoveLink() error {
	if _, err := os.Stat(f.Link); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(f.Link)
}
