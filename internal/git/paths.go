package git

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// Prefix is dir relative to the top: "" for the top itself, else "sub/dir/".
// It compares directories and not their names, which can be spelt in several ways.
func (r *Repo) Prefix(dir string) (prefix string, err error) {
	if dir, err = RealPath(dir); err != nil {
		return "", err
	}
	for at := dir; !SameDir(at, string(r.Top)); at = filepath.Dir(at) {
		if at == filepath.Dir(at) {
			return "", fmt.Errorf("%s is outside the working tree %s", text.Path(dir), text.Path(string(r.Top)))
		}
		prefix = filepath.Base(at) + "/" + prefix
	}
	return prefix, nil
}

// SameDir reports whether two paths lead to the same directory.
func SameDir(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && first.IsDir() && os.SameFile(first, second)
}

// RealPath is the absolute path of a directory as git reports it: without
// links, and in its stored spelling where the file system ignores case.
func RealPath(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if dir, err = filepath.EvalSymlinks(dir + "/."); err != nil {
		return "", err
	}
	stored := "/"
	for name := range strings.SplitSeq(dir[1:], "/") {
		stored = filepath.Join(stored, storedName(stored, name))
	}
	return stored, nil
}

// storedName is the name under which parent lists its directory name.
func storedName(parent, name string) string {
	other := strings.ToUpper(name)
	if other == name {
		other = strings.ToLower(name)
	}
	if _, err := os.Lstat(filepath.Join(parent, other)); err != nil || other == name {
		return name
	}
	entries, _ := os.ReadDir(parent) // In a directory that cannot be listed, the given name is all there is.
	stored := name
	for _, entry := range entries {
		if entry.Name() == name {
			return name
		} else if strings.EqualFold(entry.Name(), name) {
			stored = entry.Name()
		}
	}
	return stored
}

// FromPrefix names a path of the working tree as seen from the directory at prefix, as in "../lib/x".
func FromPrefix(prefix, name string) string {
	var up string
	for !strings.HasPrefix(name, prefix) {
		up, prefix = up+"../", prefix[:strings.LastIndexByte(prefix[:len(prefix)-1], '/')+1]
	}
	return up + name[len(prefix):]
}

// FromTop undoes FromPrefix.
func FromTop(prefix, name string) string {
	for strings.HasPrefix(name, "../") && prefix != "" {
		name, prefix = name[len("../"):], prefix[:strings.LastIndexByte(prefix[:len(prefix)-1], '/')+1]
	}
	return prefix + name
}
