package vault

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
)

// grace is how long an object that no ref reaches is kept, since another command may be about to put it on one.
const grace = 5 * time.Minute

// Weight is the room that a vault takes beyond the history that its repository has too.
type Weight struct {
	Bytes int64
	// Files counts the object files that make up Bytes.
	Files int
}

// Weigh adds up the vault's own objects, its trash, and the linked files that the repository has let go of.
func (v *Vault) Weigh() (w Weight, err error) {
	add := func(_ string, info fs.FileInfo) error {
		w.Bytes += info.Size()
		w.Files++
		return nil
	}
	if err := errors.Join(eachObjectFile(v.Objects(), add), eachObjectFile(v.TrashDir(), add)); err != nil {
		return w, err
	}
	err = errors.Join(v.eachAbandoned(add), v.eachAbandonedExtra(add))
	return w, err
}

// Abandoned reports whether the repository has lost any object file that it once had, as it does in a garbage collection.
func (v *Vault) Abandoned() (abandoned bool, err error) {
	err = v.eachAbandoned(func(string, fs.FileInfo) error {
		abandoned = true
		return filepath.SkipAll
	})
	return abandoned, err
}

// eachAbandoned visits the linked files that the repository no longer has.
func (v *Vault) eachAbandoned(visit func(name string, info fs.FileInfo) error) error {
	sources := v.objectDirs()
	return eachObjectFile(v.File(linkedDir), func(name string, info fs.FileInfo) error {
		if slices.ContainsFunc(sources, func(objects string) bool { return exists(filepath.Join(objects, name)) }) {
			return nil
		}
		return visit(name, info)
	})
}

// eachObjectFile visits the files of an object directory, by their names in it.
func eachObjectFile(objects string, visit func(name string, info fs.FileInfo) error) error {
	return fs.WalkDir(os.DirFS(objects), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && path.Dir(name) != "info" {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				err = visit(name, info)
			}
		}
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return nil
		}
		return err
	})
}

// KeptTags keeps, during a garbage collection, the tags that no commit can refer to.
const KeptTags = git.Namespace + "tags/"

// Compact deletes the objects that neither a ref nor one of tags reaches, and packs the rest.
func (v *Vault) Compact(ctx context.Context, tags []git.OID) error {
	if err := errors.Join(v.Sync(), v.keepTags(ctx, tags), v.clearCaches()); err != nil {
		return err
	}
	// Git collects only the vault's own objects. A file gets its new name before it loses the old, so it is never missing.
	var abandoned []string
	err := v.eachAbandoned(func(name string, _ fs.FileInfo) error {
		abandoned = append(abandoned, name)
		own := filepath.Join(v.Objects(), name)
		if err := os.MkdirAll(filepath.Dir(own), 0o700); err != nil {
			return err
		}
		return link(v.File(linkedDir, name), own)
	})
	if err != nil {
		return err
	}
	for _, name := range abandoned {
		if err := os.RemoveAll(v.File(linkedDir, name)); err != nil {
			return err
		}
	}
	crash.At(crash.VaultCompacting)
	// What only the repository has at this moment must not count as kept.
	alone := git.PrivateAt(v.Dir(), v.SHA256)
	err = v.storing(func() error { return alone.CollectGarbage(ctx, time.Now().Add(-grace)) })
	return errors.Join(err, v.clearCaches())
}

// keepTags makes the refs under KeptTags name exactly tags.
func (v *Vault) keepTags(ctx context.Context, tags []git.OID) error {
	tags, err := v.Existing(ctx, tags)
	if err != nil {
		return err
	}
	kept, err := v.Refs(ctx, KeptTags)
	if err != nil {
		return err
	}
	moves := map[git.OID]git.RefMove{}
	for _, tag := range tags {
		moves[tag] = git.RefMove{Ref: KeptTags + git.Ref(tag), To: tag}
	}
	for _, tip := range kept {
		if _, wanted := moves[tip.OID]; wanted {
			delete(moves, tip.OID)
		} else {
			moves[tip.OID] = git.RefMove{Ref: tip.Ref, From: tip.OID}
		}
	}
	return v.MoveRefs(ctx, slices.Collect(maps.Values(moves)), "belay: prune")
}

// ClearLocks removes the locks that a killed git has left. No command holds one of the vault's for as long as age.
func (v *Vault) ClearLocks(age time.Duration) error {
	remove := func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".lock") {
			if info, statErr := entry.Info(); statErr == nil && time.Since(info.ModTime()) >= age {
				err = os.Remove(path)
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	return errors.Join(filepath.WalkDir(v.File("refs"), remove), filepath.WalkDir(v.File("packed-refs.lock"), remove))
}
