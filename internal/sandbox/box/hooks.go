package box

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

// Hook returns the path, inside the sandbox, of a hook of the repository at a path: the read-only copy, or the
// working tree's own. The hook need not exist. The path is "" for a repository that the sandbox was never given.
func (b *Box) Hook(repo *git.Repo, config git.Config, at text.Raw, name string) string {
	store := slices.Index(b.Stores, at)
	if store < 0 {
		return ""
	}
	if dir := repo.HooksDir(config); !filepath.IsAbs(dir) {
		return filepath.Join(wire.Work, string(at), dir, name)
	}
	return wire.Store(store).In(wire.Inbound, "hooks", name)
}

// copyHooks copies the user's hooks into the input, unless they are in the working tree.
func (b *Box) copyHooks(ctx context.Context, c *wire.Repo, checkout *git.Repo, config git.Config) error {
	dir := checkout.HooksDir(config)
	if !filepath.IsAbs(dir) {
		c.Config = append(c.Config, git.Setting{Key: "core.hookspath", Value: dir})
		return nil
	}
	entries, err := os.ReadDir(dir)
	if info, statErr := os.Stat(dir); statErr != nil || !info.IsDir() {
		return nil //nolint:nilerr // git finds no hook there either.
	}
	project := checkout
	if c.Path != "" && err == nil {
		project, err = git.Open(ctx, strings.TrimSuffix(string(checkout.Top), string(c.Path)))
	}
	if err != nil {
		return err
	}
	for _, entry := range entries {
		from, to := dir+"/"+entry.Name(), c.Store.In(b.Inbound(), "hooks", entry.Name())
		_, missing := os.Lstat(to)
		if info, statErr := os.Stat(from); missing == nil || statErr != nil || !info.Mode().IsRegular() || strings.HasSuffix(from, ".sample") {
			continue
		}
		in, err := openHook(ctx, project, from)
		if err != nil {
			return err
		} else if in == nil {
			continue
		}
		info, err := in.Stat()
		if err == nil {
			err = WriteAtomic(to, info.Mode().Perm(), wire.CopyFrom(in))
		}
		if err = errors.Join(err, in.Close()); err != nil {
			return err
		}
	}
	return nil
}

// openHook returns nil for a hook that the sandbox must not get. A task may have made a link in
// a working tree, so such a link counts only if it leads to a file which that tree tracks.
func openHook(ctx context.Context, project *git.Repo, path string) (*os.File, error) {
	links, end := git.Trail(path)
	for _, step := range append(links, end) {
		tree, err := treeHolding(ctx, project, step)
		if err != nil {
			return nil, err
		} else if tree == nil {
			continue
		}
		name, inside := strings.CutPrefix(end, string(tree.Top)+"/")
		if !inside {
			return nil, nil
		}
		if step != end {
			if tracked, err := tree.ResolveObject(ctx, "HEAD:"+name); err != nil || tracked == "" {
				return nil, err
			}
		}
		// A merge may put a link there meanwhile.
		return os.OpenInRoot(string(tree.Top), name)
	}
	return os.Open(end)
}

// treeHolding finds the working tree of the project's repository that path is a file of, if any.
func treeHolding(ctx context.Context, project *git.Repo, path string) (*git.Repo, error) {
	for dir := path; dir != "/" && dir != string(project.CommonDir); dir = filepath.Dir(dir) {
		if filepath.Base(dir) == ".git" {
			break
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err != nil || dir == path {
			continue
		}
		tree, err := git.Open(ctx, dir)
		if errors.Is(err, git.ErrNotRepository) {
			continue
		} else if err != nil || tree.CommonDir == project.CommonDir {
			return tree, err
		}
	}
	return nil, nil
}
