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
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

const (
	featurePrefix = "belay/feature/"
	// These stand beside the settings in a feature's own store.
	featureName, featureBase, featurePR = "feature.name", "feature.base", "feature.pull_request"
)

// Feature is a project of its own, in a worktree on a branch of its own.
type Feature struct {
	Name   string `json:"name"`
	Slug   string `json:"slug"`
	Path   string `json:"path"`
	Branch string `json:"branch"`
	Base   string `json:"base"`
	// State is "" for one that was never finished, or whose store is gone.
	State       State               `json:"state"`
	Tasks       map[task.Status]int `json:"tasks"`
	PullRequest string              `json:"pull_request"`
	Warnings    []string            `json:"warnings,omitempty"`

	worktree string
}

// locate says where the feature called name is, or would be.
func (p *Project) locate(ctx context.Context, name string) (f Feature, checkout *git.Repo, err error) {
	family := statedir.Dir{Root: p.home.Dir.Family()}
	if checkout, err = (&Project{&home.Home{Dir: family}}).checkout(ctx); err != nil {
		return f, nil, err
	}
	f.Name, f.Slug = name, task.Slug(text.Head(task.Slug(name), 40))
	if f.Slug == "" {
		return f, nil, fault.Usage.Errorf("a feature's name needs a letter from a to z or a digit, for its branch")
	}
	prefix, err := checkout.Prefix(family.Root)
	f.Branch, f.worktree = featurePrefix+f.Slug, filepath.Join(family.Features(), f.Slug)
	f.Path = filepath.Join(f.worktree, prefix)
	return f, checkout, err
}

// openFeature returns no project for a feature that has no store.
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
	f.Name, f.Base, f.PullRequest = stored[featureName], stored[featureBase], stored[featurePR]
	return f, &Project{h}, err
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
		if !entry.IsDir() {
			continue
		}
		f, own, err := p.openFeature(ctx, entry.Name())
		if own != nil {
			status, statusErr := own.Status(ctx)
			if err = errors.Join(err, statusErr, own.Close()); err == nil {
				f.State, f.Tasks = status.State, status.Tasks
			}
		}
		if err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, err
}

// Removed is what removing a feature kept.
type Removed struct {
	// Branch is "" if its base had all of it.
	Branch string    `json:"branch"`
	Saved  []git.Ref `json:"saved"`
	// Attic has its tasks, its transcripts and its ignored files.
	Attic string `json:"attic"`
}

// RemoveFeature saves all that a feature's worktrees hold, then removes them.
func (p *Project) RemoveFeature(ctx context.Context, name string, force bool) (removed Removed, err error) {
	settings, err := p.settle(ctx)
	if err != nil {
		return removed, err
	}
	if p.home.Dir.Feature() != "" {
		return removed, fault.Refused.Errorf("a feature is removed from its project; run: belay -C %s feature remove %s", text.Path(p.home.Dir.Family()), task.Slug(name))
	}
	f, own, err := p.openFeature(ctx, name)
	removed.Saved = []git.Ref{}
	if own != nil {
		// No run may start there from now on.
		lock, emptyErr := own.empty(ctx, force, &removed)
		if err = errors.Join(err, emptyErr, own.Close()); lock != nil {
			defer func() { err = errors.Join(err, lock.Unlock()) }()
		}
	}
	checkout, checkoutErr := p.checkout(ctx)
	last, lastErr := store.Read(ctx, p.home.Store, (*store.Tx).LastRun)
	if err = errors.Join(err, checkoutErr, lastErr); err != nil {
		return removed, err
	}
	door := p.home.Door(settings, salvage.Scope{Run: last.ID, Feature: f.Slug}, "removing the feature "+f.Slug)
	record := door.Record
	door.Force, door.Record = force, func(saved salvage.Snapshot, givenUp []salvage.Gap) error {
		if saved.Ref != "" {
			removed.Saved = append(removed.Saved, saved.Ref)
		}
		return record(saved, givenUp)
	}
	pool := workspace.Pool{Repo: checkout, Root: filepath.Dir(f.worktree)}
	if err := pool.Release(ctx, f.worktree, workspace.Release{Door: door, Caches: settings.Workspace.Caches, Remove: true}); err != nil {
		return removed, err
	}
	if door.Attic.Used() {
		removed.Attic = string(door.Attic)
	}
	gone, err := salvage.DropBranch(ctx, checkout, f.Branch, git.BranchRef(f.Base))
	if !gone {
		removed.Branch = f.Branch
	}
	return removed, err
}

// empty removes a feature's own task worktrees, and returns the lock that keeps a run from making more.
func (p *Project) empty(ctx context.Context, force bool, removed *Removed) (*statedir.Lock, error) {
	if _, err := p.settle(ctx); err != nil {
		return nil, err
	}
	s, err := p.sweep(ctx)
	if err != nil {
		return nil, err
	}
	lock, err := p.home.Dir.LockRun(ctx)
	if err != nil {
		return nil, err
	}
	s.Idle, s.Kept, s.Force = true, true, force
	all, err := s.Do(ctx)
	for _, swept := range all {
		if swept.Saved != "" {
			removed.Saved = append(removed.Saved, swept.Saved)
		}
		if !swept.Removed && err == nil {
			err = fault.Refused.Errorf("the feature's worktree %s stays: %s; free it with: git worktree unlock %[1]s", text.Path(swept.Path), swept.Why)
		}
	}
	return lock, err
}
