package statedir

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// Repo returns the repository that the project is in, or nil if it is in none.
// A repository that git no longer takes for this working tree is an error, since
// to go on without it would switch the done check and the snapshots off.
func (d Dir) Repo(ctx context.Context) (*git.Repo, error) {
	repo, err := git.Open(ctx, d.Root)
	if err != nil && !errors.Is(err, git.ErrNotRepository) {
		return nil, err
	}
	var prefix string
	for top := d.Root; ; top = filepath.Dir(top) {
		gitDir := filepath.Join(top, ".git")
		switch atRoot := top == filepath.Dir(top); {
		case repo != nil && git.SameDir(top, string(repo.Top)):
			return repo, nil
		case belongsTo(gitDir, prefix):
			return nil, Unusable(ctx, gitDir)
		case atRoot && repo != nil:
			return nil, Unusable(ctx, string(repo.GitDir))
		case atRoot:
			return nil, nil
		}
		prefix = filepath.Base(top) + "/" + prefix
	}
}

// belongsTo reports whether the project at prefix is in the working tree of
// gitDir: it is at the top and there is an index, or Protect has excluded it there.
func belongsTo(gitDir, prefix string) bool {
	if _, err := os.Lstat(filepath.Join(gitDir, "index")); err == nil && prefix == "" {
		return true
	}
	excluded, _ := os.ReadFile(filepath.Join(gitDir, "info", "exclude")) // Most directories have none.
	return hasLine(excluded, excludeLine(prefix))
}

// Unusable explains why git does not work in the tree that belongs to gitDir, and names the way out.
func Unusable(ctx context.Context, gitDir string) error {
	const stop = "so belay can neither check nor save work here"
	file := filepath.Join(gitDir, "config")
	config, err := git.FileConfig(ctx, file)
	change := "git config --file " + text.ShellWord(file)
	switch {
	case config.Bool("core.bare", false):
		return fault.Usage.Errorf("core.bare is true in the repository's settings, %s; undo that with: %s core.bare false", stop, change)
	case config.Get("core.worktree") != "":
		return fault.Usage.Errorf("core.worktree in the repository's settings names another directory, %s; "+
			"undo that with: %s --unset core.worktree", stop, change)
	}
	return errors.Join(fault.Usage.Errorf("git does not take %s for a repository, %s; see what git says with: git status", text.Path(gitDir), stop), err)
}
