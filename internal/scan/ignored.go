package scan

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// Ignored is a sorted list of paths that git ignores. One that ends in a slash stands for all that is below it.
type Ignored []text.Raw

// NewIgnored sorts paths, and leaves out belay's own directory.
func NewIgnored(paths []text.Raw) Ignored {
	sorted := slices.Compact(slices.Sorted(slices.Values(paths)))
	return slices.DeleteFunc(sorted, inStateDir)
}

func inStateDir(path text.Raw) bool {
	return strings.HasPrefix(string(path), StateDir+"/") || strings.Contains(string(path), "/"+StateDir+"/")
}

// Covers reports whether the list has path, or a directory above it.
func (list Ignored) Covers(path text.Raw) bool {
	for end := 1; end <= len(path) && len(list) > 0; end++ {
		if end < len(path) && path[end-1] != '/' {
			continue
		}
		if _, found := slices.BinarySearch(list, path[:end]); found {
			return true
		}
	}
	return false
}

// Touches reports whether the list covers path or, for a directory, anything below it.
func (list Ignored) Touches(path text.Raw) bool {
	next, _ := slices.BinarySearch(list, path)
	hasBelow := strings.HasSuffix(string(path), "/") && next < len(list) && strings.HasPrefix(string(list[next]), string(path))
	return hasBelow || list.Covers(path)
}

// An ignored directory is remembered file by file if it has at most maxPerDirectory entries, up to maxRemembered in all.
const maxPerDirectory, maxRemembered = 1000, 20_000

// RememberIgnored adds paths that git ignores now to the state's rules. A directory
// is added as its files, so that one which is made there later is not taken for the user's.
func (s *State) RememberIgnored(paths Ignored) {
	all := slices.Clone(s.Rules.Ignored)
	budget := maxRemembered
	for _, path := range paths {
		if !strings.HasSuffix(string(path), "/") {
			all = append(all, path)
			continue
		}
		files, visited := filesBelow(s.Repo, path, min(budget, maxPerDirectory))
		all = append(all, files...)
		budget -= visited
	}
	s.Rules.Ignored = NewIgnored(all)
}

// filesBelow lists the files in dir. A cache, a repository, an unreadable directory, and a dir
// with more than limit entries are each listed as the directory itself.
func filesBelow(repo *git.Repo, dir text.Raw, limit int) (files []text.Raw, visited int) {
	for waiting := []text.Raw{dir}; len(waiting) > 0; waiting = waiting[1:] {
		current := waiting[0]
		entries, ok := List(repo.Path(current), limit-visited+1)
		visited += len(entries)
		if visited > limit {
			return []text.Raw{dir}, limit
		}
		if !ok {
			files = append(files, current)
			continue
		}
		for _, entry := range entries {
			if path := current + text.Raw(entry.Name()); entry.IsDir() {
				waiting = append(waiting, path+"/")
			} else {
				files = append(files, path)
			}
		}
	}
	return files, visited
}

// List reads up to limit entries of a directory. It reports false for a cache, a repository or an unreadable directory.
func List(dir string, limit int) ([]fs.DirEntry, bool) {
	if IsCache(filepath.Base(dir)) {
		return nil, false
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, false
	}
	entries, err := file.ReadDir(limit)
	isRepository := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == ".git" })
	closeErr := file.Close()
	return entries, !isRepository && closeErr == nil && (err == nil || errors.Is(err, io.EOF))
}

// IsCache reports whether a directory of this name holds only what a tool can make again.
func IsCache(name string) bool {
	return slices.Contains([]string{
		"node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".turbo", ".parcel-cache", ".svelte-kit",
		".venv", "venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox",
		".gradle", ".terraform", ".zig-cache", ".dart_tool", "Pods",
	}, name)
}

var (
	builtDirectory = text.Pattern(`^(dist|build|_build|\.build|target|obj|coverage|htmlcov|\.nyc_output|\.cache|DerivedData|cmake-build-.*|.*\.egg-info)$`)
	builtFile      = text.Pattern(`\.(o|pyc|pyo|class|tsbuildinfo|gcda|gcno|swp)$|^(\.DS_Store|\.coverage|\.eslintcache|coverage\.(out|xml))$`)
)

// IsBuiltDirectory reports whether an ignored directory of this name is usually what a build or a test makes again.
func IsBuiltDirectory(name string) bool { return builtDirectory().MatchString(name) }

// IsBuiltFile is [IsBuiltDirectory] for a file.
func IsBuiltFile(name string) bool { return builtFile().MatchString(name) }
