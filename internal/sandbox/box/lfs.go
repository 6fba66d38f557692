package box

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/wire"
)

// writeLFS gives the sandbox the LFS objects that trees point to, and no others.
func (b *Box) writeLFS(ctx context.Context, store wire.Store, load Load, config git.Config, trees []git.OID) error {
	own := load.Checkout.LFS(config)
	b.sinks[store] = cmp.Or(load.LFS, own)
	if config.Get("filter.lfs.clean") == "" || !own.Exists() && !b.sinks[store].Exists() {
		return nil
	}
	for _, commit := range trees {
		ids, err := load.From.LFSFiles(ctx, commit)
		for _, id := range ids {
			for _, from := range []git.LFSStore{own, b.sinks[store]} {
				if from.Has(id) && b.Remote {
					b.Sources[len(b.Sources)-1].add(id, from)
				} else if from.Has(id) {
					err = errors.Join(err, b.LinkLFS(from, store, id))
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// LinkLFS hard-links an LFS object into the inbound store, which is read-only inside. Across disks it copies the object.
func (b *Box) LinkLFS(from git.LFSStore, store wire.Store, id git.LFSID) error {
	to := store.LFS(b.Inbound()).Path(id)
	if os.MkdirAll(filepath.Dir(to), 0o777) == nil && os.Link(from.Path(id), to) == nil {
		return nil
	}
	if _, err := os.Lstat(to); err == nil {
		return nil
	}
	in, err := os.Open(from.Path(id))
	if err != nil {
		return err
	}
	return errors.Join(WriteAtomic(to, 0o644, wire.CopyFrom(in)), in.Close())
}

// admitLFS stores an LFS object, if its content matches its id.
func (b *Box) admitLFS(file wire.LFSFile, content io.Reader) error {
	sink, known := b.sinks[file.Store]
	if !known || !file.ID.Valid() {
		return errors.New("an LFS object is misnamed")
	}
	err := WriteAtomic(sink.Path(file.ID), 0o644, func(w io.Writer) error {
		sum := sha256.New()
		if _, err := io.Copy(w, io.TeeReader(content, sum)); err != nil {
			return err
		}
		if hex.EncodeToString(sum.Sum(nil)) != string(file.ID) {
			return fmt.Errorf("the LFS object %s is damaged", file.ID)
		}
		return nil
	})
	if err != nil || b.Remote {
		return err
	}
	return b.LinkLFS(sink, file.Store, file.ID)
}
