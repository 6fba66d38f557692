package salvage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
)

// MaxContained bounds how many repositories below a directory are looked after.
const MaxContained = 16

// Contained finds the repositories in a directory that is none itself, at most
// scan.MaxDepth levels down. more says that it stopped at MaxContained.
func Contained(ctx context.Context, dir string) (repos []*git.Repo, more bool, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || path == dir {
			return nil
		}
		if err != nil || !entry.IsDir() {
			return err
		}
		if entry.Name() == scan.StateDir || IsCache(entry.Name()) || strings.Count(path[len(dir):], "/") > scan.MaxDepth {
			return filepath.SkipDir
		}
		if _, err := os.Lstat(filepath.Join(path, ".git")); err != nil {
			return nil //nolint:nilerr // An ordinary directory.
		}
		repo, err := git.Open(ctx, path)
		if err != nil && !errors.Is(err, git.ErrNotRepository) {
			return fmt.Errorf("open %s: %w", path, err)
		}
		if more = len(repos) == MaxContained; more {
			return filepath.SkipAll
		}
		if repo != nil {
			repos = append(repos, repo)
		}
		return filepath.SkipDir
	})
	return repos, more, err
}

// Repos returns the repository that dir is in or, if there is none, those that it contains.
func Repos(ctx context.Context, dir string) ([]*git.Repo, error) {
	repo, err := git.Open(ctx, dir)
	if err == nil {
		return []*git.Repo{repo}, nil
	} else if !errors.Is(err, git.ErrNotRepository) {
		return nil, err
	}
	repos, _, err := Contained(ctx, dir)
	return repos, err
}
