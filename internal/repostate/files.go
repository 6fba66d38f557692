package repostate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// Directory is the kind of an ignored directory that was not looked into. Its path ends in a slash.
const Directory scan.Kind = "directory"

// File is a file that git does not track. The zero File is none.
type File struct {
	scan.File
	// Blob is "" if the content was not saved. Only then is the time of the file on record.
	Blob git.OID `json:"blob,omitempty"`
}

// Files are files by their paths.
type Files map[text.Raw]File

// Object is the saved content, as a tree would hold it.
func (f File) Object() git.Object {
	switch {
	case f.Blob == "":
		return git.Object{}
	case f.Kind == scan.Symlink:
		return git.Object{Mode: git.ModeSymlink, OID: f.Blob}
	case f.Perm&0o100 != 0:
		return git.Object{Mode: git.ModeExecutable, OID: f.Blob}
	}
	return git.Object{Mode: git.ModeFile, OID: f.Blob}
}

// Item is an ignored file as a snapshot would hold it.
func (f File) Item(path text.Raw) salvage.Item {
	return salvage.Item{Change: git.Change{Path: path, Code: "!!"}, File: f.File, Saved: f.Object()}
}

// add lists a regular file or a symlink. Anything else, such as a socket, holds no work.
func (files Files) add(name text.Raw, info fs.FileInfo) {
	file := scan.File{Kind: scan.Regular, Perm: info.Mode().Perm(), Size: info.Size(), Modified: info.ModTime().UnixNano()}
	if info.Mode()&fs.ModeSymlink != 0 {
		file.Kind, file.Perm = scan.Symlink, 0
	} else if !info.Mode().IsRegular() {
		return
	}
	files[name] = File{File: file}
}

// batch is a set of files under one root, some of which the vault does not have yet.
type batch struct {
	files  Files
	root   string
	cache  *vault.Cache
	unread map[text.Raw]scan.Stamp
}

// choose picks the files to save, smallest first, as far as the limits allow. It fills in the blobs of those that have not changed
// since last, the same files in the latest state.
func (files Files) choose(v *vault.Vault, root string, last Files, maxFile, maxTotal int64) batch {
	b := batch{files: files, root: root, cache: v.Cache(root + "/untracked"), unread: map[text.Raw]scan.Stamp{}}
	bySize := func(a, b text.Raw) int { return cmp.Or(cmp.Compare(files[a].Size, files[b].Size), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(files), bySize) {
		file := files[name]
		maxTotal -= file.Size
		if file.Kind == Directory || file.Size > maxFile || maxTotal < 0 {
			continue
		}
		path := filepath.Join(root, string(name))
		stamp := scan.StampOf(path)
		if blob := b.cache.Blob(stamp); blob != "" {
			files.saved(name, blob)
		} else if old := last[name]; old.Size == file.Size && holds(v, path, old.Blob) {
			files.saved(name, old.Blob)
			b.cache.Add(stamp, old.Blob)
		} else {
			b.unread[name] = stamp
		}
	}
	return b
}

// holds reports whether a small file has the content of blob. That spares a git for one that was too new to get a stamp last time.
func holds(v *vault.Vault, path string, blob git.OID) bool {
	const small = 1 << 20
	content, err := scan.ReadFile(path, small)
	return err == nil && v.BlobOf(content) == blob
}

// store reads the other files into the vault. One that cannot be read stays on record without its content.
func (b batch) store(im *git.Importer) {
	for name, stamp := range b.unread {
		if blob, err := store(im, filepath.Join(b.root, string(name)), b.files[name]); err == nil {
			b.files.saved(name, blob)
			b.cache.Add(stamp, blob)
		}
	}
}

func (files Files) saved(name text.Raw, blob git.OID) {
	file := files[name]
	file.Blob, file.Modified = blob, 0
	files[name] = file
}

func store(im *git.Importer, path string, file File) (git.OID, error) {
	if file.Kind == scan.Symlink {
		target, err := os.Readlink(path)
		if err != nil {
			return "", err
		}
		return im.Blob(strings.NewReader(target), int64(len(target)))
	}
	opened, info, err := scan.OpenFile(path)
	if err != nil {
		return "", err
	}
	blob, err := im.Blob(opened, info.Size())
	return blob, errors.Join(err, opened.Close())
}

// Write puts the files under root, each in one step. It removes those that are the zero File, and skips those that were not saved.
func (files Files) Write(ctx context.Context, v *vault.Vault, root string) error {
	var names []text.Raw
	var blobs []git.OID
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if file := files[name]; file.Blob != "" {
			names, blobs = append(names, name), append(blobs, file.Blob)
		} else if file.Kind == scan.Absent {
			if err := remove(root, string(name)); err != nil {
				return err
			}
		}
	}
	return v.EachObject(ctx, blobs, func(i int, _ int64, blob io.Reader) error {
		path, file := filepath.Join(root, string(names[i])), files[names[i]]
		content, err := io.ReadAll(blob)
		if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
			return err
		} else if file.Kind == scan.Symlink {
			return renameio.Symlink(string(content), path)
		}
		return renameio.WriteFile(path, content, file.Perm, renameio.WithStaticPermissions(file.Perm), renameio.WithTempDir(filepath.Dir(path)))
	})
}

// remove deletes a file, and the directories that this leaves empty. Git takes an empty rebase-merge for a rebase.
func remove(root, name string) error {
	if err := os.Remove(filepath.Join(root, name)); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	dir := filepath.Dir(name)
	for dir != "." && syscall.Rmdir(filepath.Join(root, dir)) == nil {
		dir = filepath.Dir(dir)
	}
	return nil
}
