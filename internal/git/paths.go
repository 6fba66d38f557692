package git

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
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

// storedName returns name as the directory parent spells it, on a file system that ignores case.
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
		up += "../"
		prefix = parentPrefix(prefix)
	}
	return up + name[len(prefix):]
}

// FromTop undoes FromPrefix.
func FromTop(prefix, name string) string {
	for strings.HasPrefix(name, "../") && prefix != "" {
		name = name[len("../"):]
		prefix = parentPrefix(prefix)
	}
	return prefix + name
}

// parentPrefix turns "a/b/" into "a/", and "a/" into "".
func parentPrefix(prefix string) string {
	return prefix[:strings.LastIndexByte(prefix[:len(prefix)-1], '/')+1]
}

// maxLinks is more than any kernel follows in one path.
const maxLinks = 64

// Trail resolves an absolute path, which need not exist. turns lists the paths that could redirect the
// result: each symlink on the way, and each missing directory that a ".." steps back out of.
func Trail(path string) (turns []string, end string) {
	end = "/"
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		name := rest[0]
		rest = rest[1:]
		if name == ".." {
			if _, err := os.Lstat(end); err != nil {
				turns = append(turns, end)
			}
		}
		next := filepath.Join(end, name)
		target, err := os.Readlink(next)
		if err != nil || len(turns) > maxLinks {
			end = next
			continue
		}
		turns = append(turns, next)
		rest = append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			end = "/"
		}
	}
	return turns, end
}

// escape prepares a string to stand between double quotes in git's input.
var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace

func quote(path text.Raw) string { return `"` + escape(strings.TrimSuffix(string(path), "/")) + `"` }

// Unquote reads a name that git may have put in double quotes. Bytes that are not UTF-8 stay as they are.
func Unquote(s string) string {
	if !strings.HasPrefix(s, `"`) {
		return s
	}
	// strconv.Unquote replaces invalid UTF-8, so escape those bytes first.
	var ascii []byte
	for _, c := range []byte(s) {
		if c < 0x80 {
			ascii = append(ascii, c)
		} else {
			ascii = fmt.Appendf(ascii, `\%03o`, c)
		}
	}
	if unquoted, err := strconv.Unquote(string(ascii)); err == nil {
		return unquoted
	}
	return s
}
