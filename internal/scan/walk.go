package scan

import (
	"bytes"
	"io/fs"
	"os"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// directories has the listing of each directory, by its path.
type directories map[string]listing

// listing has a directory's names in git's order. That of a subdirectory ends in a slash.
type listing struct {
	stamp Stamp
	names []string
}

// walker finds the paths of a working tree that the index lacks. It gives up at the first that git has said nothing of.
type walker struct {
	*memory
	monitor *monitor
	top     string
	// ahead are the tracked paths that the walk has not passed yet.
	ahead  [][]byte
	listed directories
	others git.Status
}

// walk visits a directory, whose path is empty or ends in a slash.
func (w *walker) walk(dir []byte) bool {
	names, ok := w.list(w.top + "/" + string(dir))
	path := slices.Grow(slices.Clone(dir), 256)
	for _, name := range names {
		path = append(path[:len(dir)], name...)
		switch {
		case name == ".git" || name == ".git/":
			// Only git can tell whether this is a repository.
			ok = len(dir) == 0
		case name == StateDir+"/":
		case name[len(name)-1] == '/':
			ok = w.visitDirectory(path)
		case isIgnoreFile(name) && !w.ignoreFiles[text.Raw(path)].settled:
			ok = false
		case !bytes.Equal(w.next(path), path):
			ok = w.add(path)
		}
		if !ok {
			break
		}
	}
	return ok
}

func (w *walker) visitDirectory(path []byte) bool {
	switch {
	case w.tracked.Submodules[string(path[:len(path)-1])]:
		return true
	case w.verdicts[text.Raw(path)] == ignored && !bytes.HasPrefix(w.next(path), path):
		return w.add(path)
	}
	return w.walk(path)
}

// next returns the first tracked path that does not sort before path.
func (w *walker) next(path []byte) []byte {
	for len(w.ahead) > 0 {
		if bytes.Compare(w.ahead[0], path) >= 0 {
			return w.ahead[0]
		}
		w.ahead = w.ahead[1:]
	}
	return nil
}

func (w *walker) add(path []byte) bool {
	switch name := text.Raw(path); w.verdicts[name] {
	case untracked:
		w.others.Changes = append(w.others.Changes, git.Change{Path: name, Code: "??"})
	case ignored:
		w.others.Ignored = append(w.others.Ignored, name)
	case unknown:
		return false
	}
	return true
}

// list reads a directory only if it has changed since the last walk.
func (w *walker) list(dir string) ([]string, bool) {
	w.monitor.watch(dir)
	stamp := StampOf(dir)
	if last := w.directories[dir]; stamp.settled && last.stamp == stamp {
		w.listed[dir] = last
		return last.names, true
	}
	entries, err := os.ReadDir(dir)
	names := make([]string, 0, len(entries))
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name()+"/")
		} else if entry.Type()&^fs.ModeSymlink == 0 {
			names = append(names, entry.Name())
		}
	}
	slices.Sort(names)
	if err == nil && TimesDirectories(dir) {
		w.listed[dir] = listing{stamp, names}
		w.directories[dir] = w.listed[dir]
	} else {
		w.monitor.stop() // It may not hear of every change on such a file system.
	}
	return names, err == nil
}
