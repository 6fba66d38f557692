package box

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/wire"
)

// stowLFS gives the sandbox the large files that trees point to, and no others.
func (b *Box) stowLFS(ctx context.Context, store wire.Store, load Load, config git.Config, trees []git.OID) error {
	own := load.Checkout.LFS(config)
	if b.sinks[store] = cmp.Or(load.LFS, own); config.Get("filter.lfs.clean") == "" || !own.Exists() && !b.sinks[store].Exists() {
		return nil
	}
	for _, commit := range trees {
		ids, err := load.From.LFSFiles(ctx, commit)
		for _, id := range ids {
			for _, from := range []git.LFSStore{own, b.sinks[store]} {
				if from.Has(id) && b.Remote {
					b.Sources[len(b.Sources)-1].add(id, from)
				} else if from.Has(id) {
					err = errors.Join(err, b.Lend(from, store, id))
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Lend links a large file into the inbound store, which is read-only inside. On another disk it is copied.
func (b *Box) Lend(from git.LFSStore, store wire.Store, id git.LFSID) error {
	to := store.LFS(b.Inbound()).Path(id)
	if os.MkdirAll(filepath.Dir(to), 0o777) == nil && os.Link(from.Path(id), to) == nil {
		return nil
	}
	return copyOnce(from.Path(id), to, 0o644)
}

// admitLFS stores a large file, if its content is what its name says.
func (b *Box) admitLFS(file wire.LFSFile, content io.Reader) error {
	sink, known := b.sinks[file.Store]
	if !known || !file.ID.Valid() {
		return errors.New("an LFS object is misnamed")
	}
	sum := sha256.New()
	err := writeWhole(sink.Path(file.ID), io.TeeReader(content, sum), 0o644, func() error {
		if hex.EncodeToString(sum.Sum(nil)) != string(file.ID) {
			return fmt.Errorf("the LFS object %s is damaged", file.ID)
		}
		return nil
	})
	if err != nil || b.Remote {
		return err
	}
	return b.Lend(sink, file.Store, file.ID)
}

// writeWhole makes a file appear in one step, if approve agrees once all is read.
func writeWhole(path string, content io.Reader, perm fs.FileMode, approve func() error) (err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(perm))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pending.Cleanup()) }()
	if _, err = io.Copy(pending, content); err == nil {
		err = approve()
	}
	if err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
