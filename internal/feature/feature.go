// Package feature finds and opens a project's features. A feature is a project of its own, in a worktree on a branch of its own.
package feature

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// The keys under which a feature's store describes it, in the settings table.
const (
	NameKey        = "feature.name"
	BaseKey        = "feature.base"
	FromKey        = "feature.from"
	PullRequestKey = "feature.pull_request"
)

// Feature is where a feature is, and what it is for.
type Feature struct {
	Name        string `json:"name"`
	Slug        string `json:"slug"`
	Path        string `json:"path"`
	Branch      string `json:"branch"`
	Base        string `json:"base"`
	PullRequest string `json:"pull_request"`
	// Worktree is where Link leads. Root is the real path of Path, and lies deeper if the project is in a subdirectory.
	Link     string `json:"-"`
	Worktree string `json:"-"`
	Root     string `json:"-"`
	// From is Base as it was given, which may be a remote's branch.
	From git.Ref `json:"-"`
}

func slug(name string) string { return task.Slug(text.Head(task.Slug(name), 40)) }

// Locate says where the feature called name is, or would be. dir is the project, or any of its features.
func Locate(ctx context.Context, dir statedir.Dir, name string) (f Feature, checkout *git.Repo, err error) {
	family := statedir.Dir{Root: dir.Family()}
	if checkout, err = family.Checkout(ctx); err != nil {
		return f, nil, err
	}
	f.Name, f.Slug = name, slug(name)
	if f.Slug == "" {
		return f, nil, fault.Usage.Errorf("a feature's name needs a letter from a to z or a digit, for its branch")
	}
	prefix, err := checkout.Prefix(family.Root)
	if err != nil {
		return f, nil, err
	}
	f.Branch, f.Link = "belay/feature/"+f.Slug, filepath.Join(family.Features(), f.Slug)
	f.Worktree, err = findWorktree(family, checkout, f.Slug)
	f.Root, f.Path = filepath.Join(f.Worktree, prefix), filepath.Join(f.Link, prefix)
	return f, checkout, err
}

// Visitor is called with a feature and its open state.
type Visitor func(Feature, *home.Home) error

// Visit opens the feature called name for visit. Its home is nil if it has no store, or one that was never filled.
func Visit(ctx context.Context, dir statedir.Dir, name string, visit Visitor) (err error) {
	f, _, err := Locate(ctx, dir, name)
	if err != nil {
		return err
	}
	if _, err := os.Stat(f.Link); err != nil {
		return fault.NotFound.Errorf("the project has no feature called %q; see them with: belay feature list", name)
	}
	own := statedir.Dir{Root: f.Root}
	if _, err := os.Stat(own.Store()); errors.Is(err, fs.ErrNotExist) {
		return visit(f, nil)
	}
	h, err := home.Open(ctx, own)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	stored, err := store.Read(ctx, h.Store, (*store.Tx).Settings)
	if err != nil {
		return err
	} else if stored[NameKey] == "" {
		return visit(f, nil)
	}
	f.Name, f.Base, f.From, f.PullRequest = stored[NameKey], stored[BaseKey], git.Ref(stored[FromKey]), stored[PullRequestKey]
	return visit(f, h)
}

// In is [Visit], but refuses a feature that has no store.
func In(ctx context.Context, dir statedir.Dir, name string, visit Visitor) error {
	return Visit(ctx, dir, name, func(f Feature, h *home.Home) error {
		if h == nil {
			return fault.Refused.Errorf("the feature %s has no store; remove it with: belay feature remove %[1]s", f.Slug)
		}
		return visit(f, h)
	})
}

// Each is [Visit] for every feature of the project.
func Each(ctx context.Context, dir statedir.Dir, visit Visitor) error {
	family := statedir.Dir{Root: dir.Family()}
	if err := relinkAll(ctx, family); err != nil {
		return err
	}
	entries, err := os.ReadDir(family.Features())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(family.Features(), entry.Name())); err == nil && info.IsDir() && entry.Name() == slug(entry.Name()) {
			if err := Visit(ctx, dir, entry.Name(), visit); err != nil {
				return err
			}
		}
	}
	return err
}

// ForgetDeleted drops git's entries for a worktree that was deleted by hand,
// and for the worktrees inside it. They are locked, so git never would.
func ForgetDeleted(ctx context.Context, checkout *git.Repo, path string) (forgot bool, err error) {
	if _, err := os.Lstat(path); err == nil {
		return false, nil
	}
	err = checkout.Administer(ctx, func(a git.Admin) error {
		all, err := a.List(ctx)
		for _, w := range all {
			if strings.HasPrefix(string(w.Path)+"/", path+"/") {
				forgot = true
				err = errors.Join(err, a.Forget(ctx, string(w.Path)))
			}
		}
		return err
	})
	return forgot, err
}
