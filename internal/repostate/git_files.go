package repostate

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// The limits on git's own files are far above what settings and hooks take.
const (
	maxGitFiles = 5000
	maxGitFile  = 16 << 20
	maxGitTotal = 128 << 20
)

// notAFile matches what a state has in another form, and what git or belay makes again.
var notAFile = text.Pattern(`^(objects|refs|reftable|logs|packed-refs|shallow|index|sharedindex\..*|HEAD|ORIG_HEAD|FETCH_HEAD|AUTO_MERGE|` +
	`.*_EDITMSG|gitdir|commondir|modules|lfs|annex|rr-cache|lost-found|info/refs|gc\..*|fsmonitor.*|tmp_.*|belay-.*|belay/.*|.*\.lock)$`)

// LedgerFile is the one file of belay's own that a rebuilt repository needs.
const LedgerFile = "belay/approvals.jsonl"

// SplitGitFile returns the linked worktree that one of git's files belongs to, or "", and its path in that one's directory.
func SplitGitFile(path text.Raw) (worktree text.Raw, name string) {
	rest, linked := strings.CutPrefix(string(path), "worktrees/")
	if !linked {
		return "", rest
	}
	owner, name, _ := strings.Cut(rest, "/")
	return text.Raw(owner), name
}

// moduleFile splits the path of a submodule's setting into its git directory and the rest.
var moduleFile = text.Pattern(`^(modules/.+?)/(config|hooks|hooks/.*)$`)

// ModuleOf returns the git directory of the submodule that one of git's files belongs to, or "".
func ModuleOf(path text.Raw) text.Raw {
	if m := moduleFile().FindStringSubmatch(string(path)); m != nil {
		return text.Raw(m[1])
	}
	return ""
}

// ownName is the path of one of git's files in the directory of its own worktree or submodule.
func ownName(path text.Raw) string {
	_, name := SplitGitFile(path)
	return strings.TrimPrefix(name, string(ModuleOf(path))+"/")
}

// IsConfig reports whether one of git's files holds its config.
func IsConfig(path text.Raw) bool {
	return ownName(path) == "config" || ownName(path) == "config.worktree"
}

// IsHook reports whether one of git's files is a hook, or lies among them.
func IsHook(path text.Raw) bool {
	name := ownName(path)
	return name == "hooks" || strings.HasPrefix(name, "hooks/") && !strings.HasSuffix(name, ".sample")
}

// IsSetting reports whether one of git's files says what git runs, or how it stores files.
func IsSetting(path text.Raw) bool {
	return IsHook(path) || IsConfig(path) || path == "info/attributes"
}

// listGitFiles finds the files in git's directory, in those of the user's worktrees there, and the settings of the submodules.
func (s *State) listGitFiles(v *vault.Vault, last Files) (batch, error) {
	root := string(v.Source.CommonDir)
	s.GitFiles = Files{}
	err := s.GitFiles.walk(root, ".", func(path string) bool {
		owner, name := SplitGitFile(text.Raw(path))
		isUsers := owner == "" || slices.ContainsFunc(s.Worktrees, func(w Worktree) bool { return w.Name == owner && !w.Belays })
		hasRoom := len(s.GitFiles) < maxGitFiles || IsSetting(text.Raw(path)) || strings.HasPrefix(path, "info")
		return path == LedgerFile || path == "belay" || isUsers && hasRoom && !notAFile().MatchString(name)
	})
	for module := range s.Modules {
		for _, name := range []string{"/config", "/hooks"} {
			err = errors.Join(err, s.GitFiles.walk(root, string(module)+name, func(path string) bool { return !strings.HasSuffix(path, ".sample") }))
		}
	}
	return s.GitFiles.choose(v, root, last, maxGitFile, maxGitTotal), err
}

// walk adds the wanted files at or below start, which is relative to root.
func (files Files) walk(root, start string, wanted func(path string) bool) error {
	return fs.WalkDir(os.DirFS(root), start, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil //nolint:nilerr // Git's temporary files come and go, and it cannot read a forbidden one either.
		case entry.IsDir() && !wanted(path):
			return fs.SkipDir
		case !entry.IsDir() && wanted(path):
			if info, err := entry.Info(); err == nil {
				files.add(text.Raw(path), info)
			}
		}
		return nil
	})
}
