package repostate

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// An ignored directory with more than maxPerDirectory entries is on record only as a whole, and so is any after maxIgnored.
const maxPerDirectory, maxIgnored = 5000, 20_000

// lister finds the ignored files of one working tree.
type lister struct {
	repo *git.Repo
	// caches names more cache directories.
	caches   []string
	files    Files
	unlisted []text.Raw
}

// listIgnored gives c the files that a scan has found ignored, other than caches and build output.
func (c *Content) listIgnored(v *vault.Vault, state *scan.State, last Files, limits Limits) batch {
	l := &lister{repo: state.Repo, caches: limits.Caches, files: Files{}}
	// Single files come first, so that no directory uses up their room.
	paths := slices.Concat(state.Ignored, state.Uncovered)
	for _, path := range paths {
		if !strings.HasSuffix(string(path), "/") {
			l.addFile(l.files, path)
		}
	}
	for _, path := range paths {
		if strings.HasSuffix(string(path), "/") {
			l.addDirectory(path)
		}
	}
	c.Ignored, c.Unlisted = l.files, scan.NewIgnored(l.unlisted)
	return l.files.choose(v, string(state.Repo.Top), last, limits.MaxIgnoredFile, limits.MaxIgnored)
}

func (l *lister) addFile(files Files, path text.Raw) {
	dirs, name := filepath.Split(string(path))
	// A cache that ignores itself, as .venv does, is listed file by file.
	if scan.IsBuiltFile(name) || slices.ContainsFunc(strings.Split(dirs, "/"), scan.IsCache) {
		l.unlisted = append(l.unlisted, path)
	} else if info, err := os.Lstat(l.repo.Path(path)); err == nil {
		files.add(path, info)
	}
}

func (l *lister) addDirectory(top text.Raw) {
	files, room := Files{}, min(maxPerDirectory, maxIgnored-len(l.files))
	for waiting := []text.Raw{top}; len(waiting) > 0; waiting = waiting[1:] {
		dir := waiting[0]
		if l.isRemade(dir) {
			l.unlisted = append(l.unlisted, dir)
			continue
		}
		entries, ok := scan.List(l.repo.Path(dir), max(room, 0)+1)
		if room -= len(entries); room < 0 {
			l.addWhole(l.files, top)
			return
		} else if !ok {
			l.addWhole(files, dir)
			continue
		}
		for _, entry := range entries {
			if path := dir + text.Raw(entry.Name()); entry.IsDir() {
				waiting = append(waiting, path+"/")
			} else {
				l.addFile(files, path)
			}
		}
	}
	maps.Copy(l.files, files)
}

// addWhole records a directory without its content, so that it is missed if it goes.
func (l *lister) addWhole(files Files, dir text.Raw) {
	files[dir] = File{File: scan.File{Kind: Directory}}
	l.unlisted = append(l.unlisted, dir)
}

// isRemade reports whether an ignored directory is a cache, build output, belay's own, or a worktree, which has a record of its own.
func (l *lister) isRemade(dir text.Raw) bool {
	name := filepath.Base(string(dir))
	if link, err := os.Lstat(l.repo.Path(dir + ".git")); err == nil && link.Mode().IsRegular() {
		return true
	}
	return name == scan.StateDir || scan.IsBuiltDirectory(name) || salvage.Scrub{Caches: l.caches}.InCache(l.repo, dir)
}
