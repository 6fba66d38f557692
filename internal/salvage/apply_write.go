package salvage

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/belay-run/belay/internal/git"
)

// write puts the items' saved content on disk, each in one step.
func (t tree) write(ctx context.Context, items []Item) error {
	blobs := make([]git.OID, len(items))
	for i, item := range items {
		blobs[i] = item.Saved.OID
	}
	return t.state.Repo.EachObject(ctx, blobs, func(i int, _ int64, content io.Reader) error {
		item, full := items[i], t.state.Repo.Path(items[i].Path)
		if err := t.makeRoom(ctx, item.Path); err != nil {
			return err
		}
		// Not derived from the file's name, which may be as long as a name can be.
		pending := filepath.Join(filepath.Dir(full), ".belay-"+rand.Text())
		err := create(pending, item, content)
		if err == nil {
			err = os.Rename(pending, full)
		}
		if err != nil {
			return errors.Join(err, os.RemoveAll(pending))
		}
		return nil
	})
}

// create makes the item's file or link at a path where nothing stands.
func create(at string, item Item, content io.Reader) error {
	if item.Saved.Mode == git.ModeSymlink {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return os.Symlink(string(target), at)
	}
	file, err := os.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(item.File.Perm), file.Sync(), file.Close())
}
