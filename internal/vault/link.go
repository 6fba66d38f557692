package vault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// linkedDir is the object directory that holds links to the repository's object files.
const linkedDir = "linked"

// objectFile matches the names of loose objects and of the parts of a pack, and not those of git's temporary files.
var objectFile = text.Pattern(`^([0-9a-f]{38,62}|[^.].*\.(pack|idx|promisor))$`)

// Sync gives the vault every object that the repository has. On one file system that takes no room.
func (v *Vault) Sync() error {
	if v.isSource() || v.Alternate == "" {
		return nil
	}
	// A file that vanishes has been packed meanwhile, so the next round finds its pack.
	const rounds = 5
	err := fs.ErrNotExist
	for round := 0; round < rounds && errors.Is(err, fs.ErrNotExist); round++ {
		err = v.linkObjects()
	}
	if err == nil {
		err = v.syncShallow()
	}
	if err != nil {
		return fmt.Errorf("copy the repository's objects to %s: %w", text.Path(v.Dir()), err)
	}
	return nil
}

// objectDirs lists the repository's object directory, and those that it borrows from.
func (v *Vault) objectDirs() []string {
	const mostAlternates = 20
	dirs := []string{v.Source.Objects()}
	for i := 0; i < len(dirs) && i < mostAlternates; i++ {
		dirs = append(dirs, git.Alternates(dirs[i])...)
	}
	return dirs
}

func (v *Vault) linkObjects() error {
	for _, objects := range v.objectDirs() {
		// The listing is sorted, so the packs come last, with whatever was packed meanwhile.
		entries, err := os.ReadDir(objects)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			if name := entry.Name(); len(name) == 2 || name == "pack" {
				if err := linkNew(filepath.Join(objects, name), v.File(linkedDir, name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// linkNew links the object files in from that to lacks. It then gives to the time of from, which shows next time that nothing is new.
func linkNew(from, to string) error {
	source, err := os.Stat(from)
	if err != nil {
		return err
	}
	settled := scan.Settled(source.ModTime())
	if modified, changed := timesOf(to); settled && modified.Equal(source.ModTime()) && modified.Before(changed) {
		return nil
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	has, err := namesIn(to)
	if err != nil {
		return err
	}
	wanted, err := namesIn(from)
	if err != nil {
		return err
	}
	// In reverse order a pack's index comes after the pack, and git sees a pack once it has one.
	for _, name := range slices.Backward(wanted) {
		if _, found := slices.BinarySearch(has, name); !found && objectFile().MatchString(name) {
			if err := link(filepath.Join(from, name), filepath.Join(to, name)); err != nil {
				return err
			}
		}
	}
	if !settled || !scan.TimesDirectories(from) {
		return nil
	}
	return os.Chtimes(to, time.Time{}, source.ModTime())
}

// timesOf returns a file's mtime and ctime, or zeros. A directory's ctime is the later one only if its mtime was set by hand.
func timesOf(path string) (modified, changed time.Time) {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return modified, changed
	}
	return time.Unix(stat.Mtim.Unix()), time.Unix(stat.Ctim.Unix())
}

func namesIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// link gives a file a second name. Where the file system cannot do that, it makes a copy with the same time.
func link(from, to string) (err error) {
	err = os.Link(from, to)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	source, info, err := scan.OpenFile(from)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	// Git's garbage collection knows this prefix, so what a kill leaves does not stay.
	copied, err := os.CreateTemp(filepath.Dir(to), "tmp_obj_")
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	if err = errors.Join(err, copied.Chmod(info.Mode().Perm()), copied.Sync(), copied.Close(), os.Chtimes(copied.Name(), time.Time{}, info.ModTime())); err == nil {
		err = os.Rename(copied.Name(), to)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(copied.Name()))
	}
	return nil
}

// syncShallow has the vault's history end wherever that of a shallow clone ends, or has ended and was not fetched since.
func (v *Vault) syncShallow() error {
	theirs, err := v.Source.Shallow()
	if err != nil {
		return err
	}
	own, err := v.Shallow()
	if err != nil || slices.Equal(own, theirs) {
		return err
	}
	ends := slices.Clone(theirs)
	for _, commit := range own {
		if slices.Contains(theirs, commit) {
			continue
		}
		if cut, err := v.LacksParent(context.Background(), commit); err != nil {
			return err
		} else if cut {
			ends = append(ends, commit)
		}
	}
	if len(ends) == 0 {
		return os.RemoveAll(v.File("shallow"))
	}
	return v.SetShallow(ends)
}

// linkTree makes to have the files that from has, as links. A file that has been replaced since the last time is linked again.
func linkTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			err = linkEntry(path, filepath.Join(to, strings.TrimPrefix(path, from)), entry)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil // Git's temporary files come and go.
		}
		return err
	})
}

func linkEntry(path, target string, entry fs.DirEntry) error {
	if entry.IsDir() {
		return os.MkdirAll(target, 0o700)
	}
	info, err := entry.Info()
	if err != nil || !info.Mode().IsRegular() || strings.HasSuffix(path, ".lock") {
		return err
	}
	if old, err := os.Lstat(target); err == nil && old.Size() == info.Size() && old.ModTime().Equal(info.ModTime()) {
		return nil
	}
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	return link(path, target)
}

// extras are the parts of git's directory that are too large for a state. The vault has links to them, as they last were.
var extras = []string{"lfs/objects", "modules"}

// SyncExtras gives the vault the repository's LFS files, and the git directories of its submodules.
func (v *Vault) SyncExtras() error {
	for _, name := range extras {
		if err := linkTree(filepath.Join(string(v.Source.CommonDir), name), v.File(name)); err != nil {
			return err
		}
	}
	// A loose ref that has been packed or deleted since would hide the true one.
	return filepath.WalkDir(v.File("modules"), func(path string, entry fs.DirEntry, err error) error {
		module, _, isRef := strings.Cut(strings.TrimPrefix(path, v.Dir()), "/refs/")
		switch source := string(v.Source.CommonDir); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || entry.IsDir() || !isRef:
			return err
		case exists(source+module+"/HEAD") && !exists(source+strings.TrimPrefix(path, v.Dir())):
			return os.Remove(path)
		}
		return nil
	})
}

// GiveExtras puts those into a git directory that is being rebuilt.
func (v *Vault) GiveExtras(gitDir string) error {
	for _, name := range extras {
		if err := linkTree(v.File(name), filepath.Join(gitDir, name)); err != nil {
			return err
		}
	}
	return nil
}

// GiveModuleObjects gives a submodule the object files that it once had. dir is its git directory, in the repository's.
func (v *Vault) GiveModuleObjects(dir text.Raw) error {
	return linkTree(v.File(string(dir), "objects"), filepath.Join(string(v.Source.CommonDir), string(dir), "objects"))
}

// eachAbandonedExtra visits the LFS files and the submodules' files that the repository no longer has.
func (v *Vault) eachAbandonedExtra(visit func(path string, info fs.FileInfo) error) (err error) {
	for _, extra := range extras {
		err = errors.Join(err, eachObjectFile(v.File(extra), func(name string, info fs.FileInfo) error {
			if exists(filepath.Join(string(v.Source.CommonDir), extra, name)) {
				return nil
			}
			return visit(v.File(extra, name), info)
		}))
	}
	return err
}

// PruneExtras deletes those that the repository let go of before the given time. Losing a link changes a file's ctime.
func (v *Vault) PruneExtras(before time.Time) error {
	return v.eachAbandonedExtra(func(path string, _ fs.FileInfo) error {
		if _, changed := timesOf(path); changed.Before(before) {
			return os.Remove(path)
		}
		return nil
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
