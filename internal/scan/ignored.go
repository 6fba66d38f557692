package scan

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// Ignored is a sorted list of paths that git ignores. One that ends in a slash stands for all that is below it.
type Ignored []text.Raw

// NewIgnored sorts paths, and leaves out belay's own directory.
func NewIgnored(paths []text.Raw) Ignored {
	sorted := slices.Compact(slices.Sorted(slices.Values(paths)))
	return slices.DeleteFunc(sorted, inStateDir)
}

func inStateDir(path text.Raw) bool { return strings.Contains("/"+string(path), "/"+StateDir+"/") }

// Covers reports whether the list has path, or a directory above it.
func (list Ignored) Covers(path text.Raw) bool {
	for end := 1; end <= len(path); end++ {
		if end < len(path) && path[end-1] != '/' {
			continue
		}
		if _, found := slices.BinarySearch(list, path[:end]); found {
			return true
		}
	}
	return false
}

// IsCache reports a directory name that only ever holds what a tool can make again.
func IsCache(name string) bool {
	return slices.Contains([]string{
		"node_modules", "bower_components", ".pnpm-store", ".next", ".nuxt", ".turbo", ".parcel-cache", ".svelte-kit",
		".venv", "venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox",
		".gradle", ".terraform", ".zig-cache", ".dart_tool", "Pods",
	}, name)
}
