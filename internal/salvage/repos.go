package salvage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
)

// Repos returns the repository that dir is in or, if there is none, those that it contains.
func Repos(ctx context.Context, dir string) ([]*git.Repo, error) {
	repo, err := git.Open(ctx, dir)
	if err == nil {
		return []*git.Repo{repo}, nil
	} else if !errors.Is(err, git.ErrNotRepository) {
		return nil, err
	}
	repos, _, err := Below(ctx, dir, false, math.MaxInt)
	return repos, err
}

// Below finds the repositories under dir, at most scan.MaxDepth levels down. With nested it looks
// inside repositories too. It opens up to most of them, and lists the paths of the rest in beyond.
func Below(ctx context.Context, dir string, nested bool, most int) (repos []*git.Repo, beyond []string, err error) {
	mayHoldRepository := scan.MayHoldRepository(ctx, dir)
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || path == dir {
			return nil
		}
		if err != nil || !entry.IsDir() {
			return err
		}
		if name := entry.Name(); name == ".git" || name == scan.StateDir || scan.IsCache(name) {
			return filepath.SkipDir
		}
		if !mayHoldRepository(strings.TrimPrefix(path[len(dir):], "/")) {
			return filepath.SkipDir
		}
		var repo *git.Repo
		if len(repos) < most {
			if repo, err = topAt(ctx, path); err != nil {
				return err
			}
		} else if _, err := os.Lstat(filepath.Join(path, ".git")); err == nil {
			beyond = append(beyond, path)
		}
		if repo != nil {
			repos = append(repos, repo)
		}
		if repo != nil && !nested || strings.Count(path[len(dir):], "/") >= scan.MaxDepth || isLeaf(entry) {
			return filepath.SkipDir
		}
		return nil
	})
	return repos, beyond, err
}

// topAt opens the repository whose top is dir, or returns nil.
func topAt(ctx context.Context, dir string) (*git.Repo, error) {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err != nil {
		return nil, nil //nolint:nilerr // An ordinary directory.
	}
	repo, err := git.Open(ctx, dir)
	if errors.Is(err, git.ErrNotRepository) || err == nil && string(repo.Top) != dir {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	return repo, nil
}

// isLeaf reports whether a directory's link count shows that it has no subdirectory, which saves reading it.
func isLeaf(dir fs.DirEntry) bool {
	info, err := dir.Info()
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink == 2
}
