package project

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const (
	featurePrefix = "belay/feature/"
	// These stand beside the settings in a feature's own store.
	featureName, featureBase, featureFrom, featurePR = "feature.name", "feature.base", "feature.from", "feature.pull_request"
)

// Feature is a project of its own, in a worktree on a branch of its own.
type Feature struct {
	Name   string `json:"name"`
	Slug   string `json:"slug"`
	Path   string `json:"path"`
	Branch string `json:"branch"`
	Base   string `json:"base"`
	// State is "" for one that was never finished, or whose store is gone.
	State         State               `json:"state"`
	Tasks         map[task.Status]int `json:"tasks"`
	OpenDecisions int                 `json:"open_decisions"`
	PullRequest   string              `json:"pull_request"`
	Warnings      []string            `json:"warnings,omitempty"`

	worktree string
	// from is Base as it was given, which may be a remote's branch.
	from git.Ref
}

func featureSlug(name string) string { return task.Slug(text.Head(task.Slug(name), 40)) }

// locate says where the feature called name is, or would be.
func (p *Project) locate(ctx context.Context, name string) (f Feature, checkout *git.Repo, err error) {
	family := statedir.Dir{Root: p.home.Dir.Family()}
	if checkout, err = (&Project{home: &home.Home{Dir: family}}).checkout(ctx); err != nil {
		return f, nil, err
	}
	f.Name, f.Slug = name, featureSlug(name)
	if f.Slug == "" {
		return f, nil, fault.Usage.Errorf("a feature's name needs a letter from a to z or a digit, for its branch")
	}
	prefix, err := checkout.Prefix(family.Root)
	f.Branch, f.worktree = featurePrefix+f.Slug, filepath.Join(family.Features(), f.Slug)
	f.Path = filepath.Join(f.worktree, prefix)
	return f, checkout, err
}

// openFeature returns no project for a feature that has no store, or one that was never filled.
func (p *Project) openFeature(ctx context.Context, name string) (Feature, *Project, error) {
	f, _, err := p.locate(ctx, name)
	if err != nil {
		return f, nil, err
	}
	if _, err := os.Stat(f.worktree); err != nil {
		return f, nil, fault.NotFound.Errorf("the project has no feature called %q; see them with: belay feature list", name)
	}
	dir := statedir.Dir{Root: f.Path}
	if _, err := os.Stat(dir.Store()); errors.Is(err, fs.ErrNotExist) {
		return f, nil, nil
	}
	h, err := home.Open(ctx, dir)
	if err != nil {
		return f, nil, err
	}
	stored, err := store.Read(ctx, h.Store, (*store.Tx).Settings)
	if err == nil && stored[featureName] == "" {
		return f, nil, h.Store.Close()
	}
	f.Name, f.Base, f.PullRequest = stored[featureName], stored[featureBase], stored[featurePR]
	f.from = git.Ref(stored[featureFrom])
	return f, &Project{home: h}, err
}

// inFeature runs fn on a feature's own project.
func (p *Project) inFeature(ctx context.Context, name string, fn func(Feature, *Project) error) error {
	f, own, err := p.openFeature(ctx, name)
	if own == nil {
		if err == nil {
			err = fault.Refused.Errorf("the feature %s has no store; remove it with: belay feature remove %[1]s", f.Slug)
		}
		return err
	}
	if err == nil {
		err = fn(f, own)
	}
	return errors.Join(err, own.Close())
}

// Features lists the project's features.
func (p *Project) Features(ctx context.Context) ([]Feature, error) {
	all := []Feature{}
	entries, err := os.ReadDir(statedir.Dir{Root: p.home.Dir.Family()}.Features())
	if errors.Is(err, fs.ErrNotExist) {
		return all, nil
	}
	for _, entry := range entries {
		if !entry.IsDir() || entry.Name() != featureSlug(entry.Name()) {
			continue
		}
		f, own, err := p.openFeature(ctx, entry.Name())
		if own != nil {
			status, statusErr := own.Status(ctx)
			if err = errors.Join(err, statusErr, own.Close()); err == nil {
				f.State, f.Tasks, f.OpenDecisions = status.State, status.Tasks, status.OpenDecisions
			}
		}
		if err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, err
}
