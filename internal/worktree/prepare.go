package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// includeFile names, as .gitignore does, the ignored files that a worktree needs.
const includeFile = ".worktreeinclude"

var errOffline = errors.New("your checkout lacks its commit; get it with: git submodule update --init")

// Prepare gives a worktree what git leaves out: the project's included files, its submodules and the directory dir.
// The warnings name what it could not provide. With offline, no submodule is cloned from its URL,
// which a sandboxed agent may have written.
func Prepare(ctx context.Context, project, worktree *git.Repo, dir string, offline bool) (warnings []string, err error) {
	// A project in a subdirectory may have no commit yet.
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	if exists(project.Path(includeFile)) {
		if warnings, err = include(ctx, project, worktree); err != nil {
			return nil, fmt.Errorf("copy the files in %s: %w", includeFile, err)
		}
	}
	more, err := Populate(ctx, project, worktree, offline)
	return append(warnings, more...), err
}

// include copies the files that includeFile names. It skips those that the worktree would not ignore,
// or an agent could commit the user's secrets.
func include(ctx context.Context, project, worktree *git.Repo) (warnings []string, err error) {
	wanted, err := project.Matching(ctx, project.Path(includeFile))
	if err != nil {
		return nil, err
	}
	paths, err := worktree.WouldIgnore(ctx, wanted)
	if err != nil {
		return nil, err
	}
	copied := map[text.Raw]bool{}
	for _, path := range paths {
		if err := copyFile(project.Path(path), string(worktree.Top), path); err != nil {
			return nil, err
		}
		copied[path] = true
	}
	if left := slices.DeleteFunc(wanted, func(path text.Raw) bool { return copied[path] }); len(left) > 0 {
		names := text.Paths(text.Convert[string](left), len(left))
		warnings = []string{"not copied to the worktree, where git would not ignore it: " + names + "; commit your .gitignore"}
	}
	return warnings, nil
}

// IncludeAll copies the project's included files to top, which is no repository
// yet. It returns the lines of an ignore file that keep them from being committed there.
func IncludeAll(ctx context.Context, project *git.Repo, top string) (exclude string, err error) {
	if !exists(project.Path(includeFile)) {
		return "", nil
	}
	paths, err := project.Matching(ctx, project.Path(includeFile))
	for _, path := range paths {
		if !strings.Contains("/"+string(path), "/"+scan.StateDir+"/") {
			exclude += git.IgnoreLine(string(path)) + "\n"
			err = errors.Join(err, copyFile(project.Path(path), top, path))
		}
	}
	return exclude, err
}

// copyFile copies a file or symlink to path under top. It never overwrites a file, or follows a symlink out of top.
func copyFile(from, top string, path text.Raw) (err error) {
	info, err := os.Lstat(from)
	if err != nil || !info.Mode().IsRegular() && info.Mode()&fs.ModeSymlink == 0 {
		return err
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	if _, err := root.Lstat(string(path)); err == nil {
		return nil
	}
	if err := root.MkdirAll(filepath.Dir(string(path)), 0o777); err != nil {
		return err
	}
	if target, err := os.Readlink(from); err == nil {
		return root.Symlink(target, string(path))
	}
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	out, err := root.OpenFile(string(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err == nil {
		_, err = io.Copy(out, in)
		err = errors.Join(err, out.Close())
	}
	return errors.Join(err, in.Close())
}

// Populate checks a worktree's submodules out at the commits that it names.
// They come from the project's own, which may hold commits that no remote has.
func Populate(ctx context.Context, project, worktree *git.Repo, offline bool) (warnings []string, err error) {
	submodules, err := worktree.Submodules(ctx)
	for _, s := range submodules {
		source := nested(ctx, project, s.Path)
		repo, err := populateOne(ctx, worktree, s, source, offline)
		if err != nil && (source == nil || errors.Is(err, errOffline)) && ctx.Err() == nil {
			// The user's own checkout lacks it too, so this is only a warning.
			warnings = append(warnings, fmt.Sprintf("the submodule %s is empty in the worktree: %v", text.Path(string(s.Path)), err))
			continue
		} else if err != nil {
			return nil, fmt.Errorf("check out the submodule %s: %w", text.Path(string(s.Path)), err)
		}
		more, err := Populate(ctx, source, repo, offline)
		if err != nil {
			return nil, err
		}
		warnings = append(warnings, more...)
	}
	return warnings, err
}

func populateOne(ctx context.Context, worktree *git.Repo, s git.Submodule, source *git.Repo, offline bool) (*git.Repo, error) {
	repo := nested(ctx, worktree, s.Path)
	if source != nil {
		// The project's copy may be behind what its branch names.
		if present, err := source.Existing(ctx, []git.OID{s.Commit}); err != nil {
			return nil, err
		} else if len(present) == 0 {
			source = nil
		}
	}
	if source == nil && offline {
		return nil, errOffline
	}
	if repo != nil && source != nil {
		if err := repo.Borrow(ctx, source, s.Commit); err != nil {
			return nil, err
		}
	}
	if err := worktree.CloneSubmodule(ctx, s, source); err != nil || repo != nil {
		return repo, err
	}
	repo, err := scan.OpenNested(ctx, worktree, s.Path)
	if err == nil && source != nil {
		err = repo.AdoptOrigin(ctx, source)
	}
	return repo, err
}

// nested is the repository that is checked out at path in outer, or nil.
func nested(ctx context.Context, outer *git.Repo, path text.Raw) *git.Repo {
	if outer == nil {
		return nil
	}
	repo, _ := scan.OpenNested(ctx, outer, path) // What cannot be opened counts as not checked out.
	return repo
}

// MissingHooks returns a warning if the project has a hooks directory that the worktree lacks,
// as with husky before it is installed there. Otherwise it returns "".
func MissingHooks(config git.Config, project, worktree *git.Repo) string {
	dir := text.Raw(config.Get("core.hookspath"))
	if dir == "" || !filepath.IsLocal(string(dir)) {
		return ""
	}
	if !exists(project.Path(dir)) || exists(worktree.Path(dir)) {
		return ""
	}
	return fmt.Sprintf("your git hooks did not run: the worktree has no %s; name it in %s, or install it with: "+
		"belay config set workspace.setup CMD", text.Path(string(dir)), includeFile)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
