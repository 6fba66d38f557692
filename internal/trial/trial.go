// Package trial runs a command on a variant of a commit, in a temporary copy, so that the workspace stays as it is.
package trial

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/userdir"
)

// maxNeighbours bounds the links to what lies beside the repository.
const maxNeighbours = 1000

// Spec describes the copy. It has the variant's files, and what the workspace has outside git: dependencies, settings and submodules.
type Spec struct {
	git.Variant
	// Without are ignored paths that the copy lacks, and With those that it has even if they look like build output.
	With    scan.Ignored `json:"with,omitempty"`
	Without scan.Ignored `json:"without,omitempty"`
}

// Copy is a trial's directory.
type Copy struct {
	// Dir stands for the directory that the trial was asked for.
	Dir             string
	from, to        *git.Repo
	without, wanted scan.Ignored
	// files and bytes count what has been copied from outside git.
	files int
	bytes int64
}

// Run makes a copy of the repository that dir is in, calls fn, and removes the copy.
func Run(ctx context.Context, dir string, spec Spec, fn func(Copy) error) (err error) {
	repo, err := git.Open(ctx, dir)
	if err != nil {
		return err
	}
	prefix, err := repo.Prefix(dir)
	if err != nil {
		return err
	}
	pattern := "belay-trial-" + userdir.NameFor(string(repo.Top)) + "-"
	killed, _ := fs.Glob(os.DirFS(os.TempDir()), pattern+"*") // A name that is no pattern matches nothing.
	for _, name := range killed {
		_ = remove(filepath.Join(os.TempDir(), name)) // Another user's stays.
	}
	parent, err := os.MkdirTemp("", pattern)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove(parent)) }()
	c := Copy{from: repo, without: scan.NewIgnored(spec.Without), wanted: scan.NewIgnored(spec.With)}
	if err := c.fill(ctx, parent, spec.Variant); err != nil {
		return fmt.Errorf("make a copy for the check: %w", err)
	}
	c.Dir = c.to.Path(text.Raw(prefix))
	return fn(c)
}

// Redirect points a command line that names the workspace at the copy.
func (c Copy) Redirect(line string) string {
	top := regexp.MustCompile(`(^|[\s"'=:])` + regexp.QuoteMeta(string(c.from.Top)) + `($|[\s"'/;:])`)
	return top.ReplaceAllString(line, "${1}"+strings.ReplaceAll(string(c.to.Top), "$", "$$")+"${2}")
}

func (c *Copy) fill(ctx context.Context, parent string, variant git.Variant) error {
	above, name := filepath.Split(string(c.from.Top))
	// A check may reach for ../library.
	neighbours, _ := scan.List(above, maxNeighbours)
	for _, entry := range neighbours {
		if entry.Name() != name && entry.Name() != ".git" {
			if err := os.Symlink(filepath.Join(above, entry.Name()), filepath.Join(parent, entry.Name())); err != nil {
				return err
			}
		}
	}
	top := filepath.Join(proc.Resolve(parent), name)
	if err := os.Mkdir(top, 0o777); err != nil {
		return err
	}
	extras, err := c.extras(ctx)
	if err != nil {
		return err
	}
	if c.to, err = c.from.CopyVariant(ctx, variant, top); err != nil {
		return err
	}
	for _, extra := range extras {
		if err := c.bring(extra, false); err != nil {
			return err
		}
	}
	return c.to.Exclude(extras)
}

// extras lists what the workspace has and no commit holds.
func (c *Copy) extras(ctx context.Context) ([]text.Raw, error) {
	state, err := scan.Read(ctx, c.from, nil)
	if err != nil {
		return nil, err
	}
	extras := slices.Concat(state.Ignored, state.Uncovered)
	for _, entry := range state.Entries {
		if entry.Code == "??" {
			extras = append(extras, entry.Path)
		}
	}
	submodules, err := c.from.Submodules(ctx)
	for _, submodule := range submodules {
		extras = append(extras, submodule.Path+"/")
	}
	return extras, err
}

func nameOf(dir text.Raw, entry fs.DirEntry) text.Raw {
	if entry.IsDir() {
		return dir + text.Raw(entry.Name()) + "/"
	}
	return dir + text.Raw(entry.Name())
}

var outputCache = text.Pattern(`^(__pycache__|\.(pytest|mypy|ruff)_cache|\.(gradle|tox|next|nuxt|turbo|zig-cache))$`)

func isOutput(name text.Raw) bool {
	base := path.Base(string(name))
	if slices.ContainsFunc(strings.Split(string(name), "/"), outputCache().MatchString) {
		return true
	}
	if strings.HasSuffix(string(name), "/") {
		return scan.IsBuiltDirectory(base)
	}
	return scan.IsBuiltFile(base)
}

// remove also removes the directories that a tool has made read-only.
func remove(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			return os.Chmod(path, 0o700)
		}
		return err
	})
	return errors.Join(err, os.RemoveAll(dir))
}
