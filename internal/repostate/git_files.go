package repostate

import (
	"context"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// The limits on git's own files are far above what settings and hooks take.
const (
	maxGitFiles    = 5000
	maxGitFile     = 16 << 20
	maxGitFileSize = 128 << 20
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

// IsConfig reports whether one of git's files holds its config.
func IsConfig(path text.Raw) bool {
	_, name := SplitGitFile(path)
	return name == "config" || name == "config.worktree"
}

// IsSetting reports whether one of git's files says what git runs, or how it stores files.
func IsSetting(path text.Raw) bool {
	isHook := path == "hooks" || strings.HasPrefix(string(path), "hooks/") && !strings.HasSuffix(string(path), ".sample")
	return isHook || IsConfig(path) || path == "info/attributes"
}

// readGitFiles saves the files in git's directory, and in the directories of the given worktrees there.
func readGitFiles(ctx context.Context, v *vault.Vault, worktrees []Worktree) (Files, error) {
	files, root := Files{}, string(v.Source.CommonDir)
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // Git's temporary files come and go, and it cannot read a forbidden one either.
		}
		owner, name := SplitGitFile(text.Raw(path))
		isUsers := func(w Worktree) bool { return w.Name == owner && !w.Belays }
		skips := path != LedgerFile && notAFile().MatchString(name) || owner != "" && !slices.ContainsFunc(worktrees, isUsers)
		switch {
		case entry.IsDir() && (skips || len(files) >= maxGitFiles && path != "hooks" && path != "info"):
			return fs.SkipDir
		case !entry.IsDir() && !skips:
			if info, err := entry.Info(); err == nil {
				files.add(text.Raw(path), info)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return files, files.save(ctx, v, root, maxGitFile, maxGitFileSize)
}
