package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay-run/belay/internal/text"
)

// SwitchKeeping is [Repo.Switch], but the files at paths stay on disk, though only one of the two branches tracks them.
func (r *Repo) SwitchKeeping(ctx context.Context, branch string, paths []text.Raw) error {
	if len(paths) == 0 {
		return r.Switch(ctx, branch)
	}
	now, err := r.filesOf(ctx, "HEAD", paths)
	if err != nil {
		return err
	}
	next, err := r.filesOf(ctx, string(BranchRef(branch)), paths)
	if err != nil {
		return err
	}
	var arriving, unstaged []IndexEntry
	var putBack []func() error
	for _, path := range paths {
		info, err := os.Lstat(r.Path(path))
		switch {
		case err != nil || !info.Mode().IsRegular():
		case now[path].Mode == "" && next[path].Mode != "":
			// Git does not touch a file whose index entry is that of the target already.
			arriving, unstaged = append(arriving, IndexEntry{Path: path, Object: next[path]}), append(unstaged, IndexEntry{Path: path})
		case now[path].Mode != "" && next[path].Mode == "":
			content, err := os.ReadFile(r.Path(path))
			if err != nil {
				return err
			}
			putBack = append(putBack, func() error { return rewrite(r.Path(path), content, info) })
		}
	}
	if err := r.SetIndex(ctx, arriving); err != nil {
		return err
	}
	if err = r.Switch(ctx, branch); err != nil {
		err = errors.Join(err, r.SetIndex(ctx, unstaged))
	}
	for _, put := range putBack {
		err = errors.Join(err, put())
	}
	return err
}

func (r *Repo) filesOf(ctx context.Context, rev string, paths []text.Raw) (map[text.Raw]Object, error) {
	commit, err := r.Resolve(ctx, rev)
	if err != nil {
		return nil, err
	}
	return r.FilesAt(ctx, commit, paths)
}

// rewrite makes a file again that has been removed.
func rewrite(name string, content []byte, was fs.FileInfo) error {
	if exists(name) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(name, content, was.Mode().Perm()); err != nil {
		return err
	}
	return os.Chtimes(name, was.ModTime(), was.ModTime())
}
