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

// Flags are the bits of an index entry that hide its edits from git status.
type Flags struct {
	AssumeUnchanged bool `json:"assume_unchanged,omitempty"`
	SkipWorktree    bool `json:"skip_worktree,omitempty"`
}

// Flagged returns the paths that have flags. A sparse checkout's own bits hide nothing, and do not count.
func (r *Repo) Flagged(ctx context.Context, sparse bool) (map[text.Raw]Flags, error) {
	if r.Tracked() != nil {
		return map[text.Raw]Flags{}, nil
	}
	out, err := r.output(ctx, command("ls-files", "-v", "-z", "--sparse").withConfig(seeOutsideSparse))
	flagged := map[text.Raw]Flags{}
	for record := range strings.SplitSeq(out, "\x00") {
		if len(record) > 2 && (record[0] == 'h' || !sparse && (record[0] == 'S' || record[0] == 's')) {
			flagged[text.Raw(strings.Clone(record[2:]))] = Flags{AssumeUnchanged: record[0] != 'S', SkipWorktree: record[0] != 'h'}
		}
	}
	return flagged, err
}

// unflaggedIndex copies the index into dir, clears the flags of paths there,
// and returns the environment entry that selects the copy.
func (r *Repo) unflaggedIndex(ctx context.Context, dir string, paths []text.Raw) (string, error) {
	copied := filepath.Join(dir, "index")
	info, err := os.Stat(r.IndexFile())
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(r.IndexFile())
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
		c := command("update-index", option, "-z", "--stdin").withEnv(entry).input(joined(paths, "\x00"))
		if err := keepTime(); err != nil {
			return "", err
		}
		if err := r.run(ctx, c); err != nil {
			return "", err
		}
	}
	return entry, keepTime()
}

// Untracked lists the files that would be untracked if patterns replaced info/exclude and the user's ignore file.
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

// IgnoreRule is the pattern that makes git ignore a path, and the file that has the pattern.
type IgnoreRule struct {
	Path, File text.Raw
	Pattern    string
}

// IgnoreRules finds the rule for each of paths that is ignored.
func (r *Repo) IgnoreRules(ctx context.Context, paths []text.Raw) (rules []IgnoreRule, err error) {
	fields, err := r.checkIgnore(ctx, paths, "--verbose", "--no-index")
	for f := range slices.Chunk(fields, 4) {
		if len(f) == 4 {
			rules = append(rules, IgnoreRule{text.Raw(strings.TrimPrefix(f[3], "./")), text.Raw(f[0]), f[2]})
		}
	}
	return rules, err
}

// WouldIgnore lists those of the paths that git ignores. They need not exist.
func (r *Repo) WouldIgnore(ctx context.Context, asked []text.Raw) (paths []text.Raw, err error) {
	ignored, err := r.checkIgnore(ctx, asked)
	for _, path := range ignored {
		paths = append(paths, text.Raw(filepath.Clean(path)))
	}
	return paths, err
}

// checkIgnore returns the records that git check-ignore prints for paths. A leading "./" keeps a path from being read as pathspec magic.
func (r *Repo) checkIgnore(ctx context.Context, paths []text.Raw, options ...string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	c := command(slices.Concat([]string{"check-ignore"}, options, []string{"-z", "--stdin"})...).withEnv("GIT_LITERAL_PATHSPECS=0")
	out, err := r.lookup(ctx, c.input("./"+strings.Join(text.Convert[string](paths), "\x00./")+"\x00"))
	return records(out, "\x00"), err
}
