package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// seeOutsideSparse has git look at a file that is on disk although a sparse checkout leaves it out.
const seeOutsideSparse = "sparse.expectFilesOutsideOfPatterns=false"

// Flagged lists the paths whose assume-unchanged or skip-worktree bit hides
// their edits from git status. A sparse checkout's own bits hide nothing.
func (r *Repo) Flagged(ctx context.Context, sparse bool) ([]text.Raw, error) {
	c := command("ls-files", "-v", "-z", "--sparse")
	c.config = []string{seeOutsideSparse}
	out, err := r.output(ctx, c)
	var paths []text.Raw
	for record := range strings.SplitSeq(out, "\x00") {
		if len(record) > 2 && (record[0] == 'h' || !sparse && (record[0] == 'S' || record[0] == 's')) {
			paths = append(paths, text.Raw(strings.Clone(record[2:])))
		}
	}
	return paths, err
}

// unflaggedIndex copies the index into dir, clears the flags of paths there,
// and returns the environment entry that selects the copy.
func (r *Repo) unflaggedIndex(ctx context.Context, dir string, paths []text.Raw) (string, error) {
	copied := filepath.Join(dir, "index")
	info, err := os.Stat(r.private("index"))
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(r.private("index"))
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(copied, data, 0o600); err != nil {
		return "", err
	}
	entry := "GIT_INDEX_FILE=" + copied
	// git rereads the files that are as new as the index, so the copy keeps its time.
	keepTime := func() error { return os.Chtimes(copied, info.ModTime(), info.ModTime()) }
	// Given both options at once, git obeys only one.
	for _, option := range []string{"--no-assume-unchanged", "--no-skip-worktree"} {
		c := command("update-index", option, "-z", "--stdin").input(joined(paths, "\x00"))
		c.env = []string{entry}
		if err := keepTime(); err != nil {
			return "", err
		}
		if err := r.run(ctx, c); err != nil {
			return "", err
		}
	}
	return entry, keepTime()
}

// Untracked lists the files that are untracked when patterns stand in for
// info/exclude and the user's ignore file.
func (r *Repo) Untracked(ctx context.Context, patterns string) (paths []text.Raw, err error) {
	err = withTempDir(func(dir string) error {
		file := filepath.Join(dir, "exclude")
		if err := os.WriteFile(file, []byte(patterns), 0o600); err != nil {
			return err
		}
		out, err := r.output(ctx, command("ls-files", "--others", "-z", "--exclude-per-directory=.gitignore", "--exclude-from="+file))
		paths = text.Convert[text.Raw](records(out, "\x00"))
		return err
	})
	return paths, err
}

// IgnoreRule is the pattern that has git ignore a path, and the file that it stands in.
type IgnoreRule struct {
	Path, File text.Raw
	Pattern    string
}

// IgnoreRules finds the rule for each of paths that is ignored.
func (r *Repo) IgnoreRules(ctx context.Context, paths []text.Raw) (rules []IgnoreRule, err error) {
	if len(paths) == 0 {
		return nil, nil
	}
	c := command("check-ignore", "--verbose", "--no-index", "-z", "--stdin").input("./" + strings.Join(text.Convert[string](paths), "\x00./") + "\x00")
	c.env = []string{"GIT_LITERAL_PATHSPECS=0"}
	out, err := r.output(ctx, c)
	if exitedWith(err, 1) {
		return nil, nil
	}
	for f := range slices.Chunk(records(out, "\x00"), 4) {
		if len(f) == 4 {
			rules = append(rules, IgnoreRule{text.Raw(strings.TrimPrefix(f[3], "./")), text.Raw(f[0]), f[2]})
		}
	}
	return rules, err
}
