package trial

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// Files are copied, since a check may write to them, as an editable install does to its environment. Past these bounds they are linked.
const (
	maxCopiedFile  = 64 << 20
	maxCopiedBytes = 1 << 30
	maxCopiedFiles = 50_000
)

// bring gives the copy one file or directory of the workspace. It leaves build output out, which a tool would take for that of the copy's files.
// inside says that name is part of something that git ignores as a whole, where a name such as dist says nothing.
func (c *Copy) bring(name text.Raw, inside bool) error {
	from, to := c.from.Path(name), c.to.Path(name)
	info, err := os.Lstat(from)
	if errors.Is(err, fs.ErrNotExist) || c.without.Covers(name) || !inside && isOutput(name) && !c.wanted.Touches(name) {
		return nil
	} else if err != nil {
		return err
	}
	_ = unix.Rmdir(to) // Git leaves an empty directory for a submodule.
	there, err := os.Lstat(to)
	if free := errors.Is(err, fs.ErrNotExist) || err == nil && there.IsDir() && info.IsDir(); !free {
		return nil // The variant has a file there, or above.
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	c.files++
	isPackage := path.Base(path.Dir(strings.TrimSuffix(string(name), "/"))) == "node_modules"
	switch full := c.files > maxCopiedFiles || c.bytes > maxCopiedBytes; {
	case info.Mode()&fs.ModeSymlink != 0 && !isPackage:
		target, err := os.Readlink(from)
		return errors.Join(err, os.Symlink(target, to))
	case info.IsDir() && (!full && !isPackage || c.without.Touches(name)):
		return c.bringDirectory(name)
	case info.Mode().IsRegular() && !full && info.Size() <= maxCopiedFile:
		c.bytes += info.Size()
		return copyFile(from, to)
	}
	return os.Symlink(from, to)
}

// ofThisPlace are the parts of an ignored directory that a tool makes again, or that would lead it back to the workspace.
var ofThisPlace = []string{".git", "__pycache__", ".cache", ".vite", ".vite-temp", ".tmp"}

func (c *Copy) bringDirectory(name text.Raw) error {
	entries, err := os.ReadDir(c.from.Path(name))
	if errors.Is(err, fs.ErrPermission) {
		return os.Symlink(c.from.Path(name), c.to.Path(name))
	} else if err = errors.Join(err, os.MkdirAll(c.to.Path(name), 0o777)); err != nil {
		return err
	}
	for _, entry := range entries {
		if slices.Contains(ofThisPlace, entry.Name()) {
			continue
		}
		if err := c.bring(nameOf(name, entry), true); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) (err error) {
	source, info, err := scan.OpenFile(from)
	if err != nil {
		return os.Symlink(from, to) // The check may not need it.
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	// With its own time, a program that was built from other sources is built again.
	return errors.Join(err, copied.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
