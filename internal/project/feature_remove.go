package project

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/worktree"
)

// Removed is what removing a feature kept.
type Removed struct {
	// Branch is "" if its base had all of it.
	Branch string    `json:"branch"`
	Saved  []git.Ref `json:"saved"`
	// Trash has its tasks, its transcripts and its ignored files.
	Trash string `json:"attic"`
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
	removed.Saved = []git.Ref{}
	f, checkout, err := p.locate(ctx, name)
	if err != nil {
		return removed, err
	}
	if forgot, err := forgetDeleted(ctx, checkout, f); forgot || err != nil {
		removed.Branch = f.Branch
		return removed, err
	}
	f, own, err := p.openFeature(ctx, name)
	if own != nil {
		// No run may start there from now on.
		lock, emptyErr := own.empty(ctx, force, &removed)
		if err = errors.Join(err, emptyErr); err == nil {
			err = own.withholdUnapproved(ctx, checkout)
		}
		if err = errors.Join(err, own.Close()); lock != nil {
			defer func() { err = errors.Join(err, lock.Unlock()) }()
		}
	}
	last, lastErr := store.Read(ctx, p.home.Store, (*store.Tx).LastRun)
	if err = errors.Join(err, lastErr); err != nil {
		return removed, err
	}
	crash.At(crash.FeatureEmptied)
	door := p.home.Door(settings, salvage.Scope{Run: last.ID, Feature: f.Slug}, "removing the feature "+f.Slug)
	record := door.Record
	door.Force, door.Record = force, func(saved salvage.Snapshot, givenUp []salvage.Gap) error {
		if saved.Ref != "" {
			removed.Saved = append(removed.Saved, saved.Ref)
		}
		return record(saved, givenUp)
	}
	if err := f.release(ctx, checkout, worktree.Release{Door: door, Caches: settings.Workspace.Caches, Remove: true}); err != nil {
		return removed, err
	}
	crash.At(crash.FeatureRemoved)
	if door.Trash.Used() {
		removed.Trash = string(door.Trash)
	}
	removed.Branch, err = f.dropBranch(ctx, checkout)
	return removed, err
}

func (f Feature) lockReason() string { return "belay: feature " + f.Slug }

// release lifts the feature's own lock, and no other, to remove its worktree. One that stays is locked again.
func (f Feature) release(ctx context.Context, checkout *git.Repo, how worktree.Release) error {
	var lifted bool
	err := checkout.Administer(ctx, func(a git.Admin) error {
		all, err := a.List(ctx)
		if lifted = slices.ContainsFunc(all, func(w git.Worktree) bool { return string(w.Path) == f.worktree && w.Reason == f.lockReason() }); lifted {
			return a.Unlock(ctx, f.worktree)
		}
		return err
	})
	if err != nil {
		return err
	}
	crash.At(crash.FeatureUnlocked)
	err = worktree.Pool{Repo: checkout, Root: filepath.Dir(f.worktree)}.Release(ctx, f.worktree, how)
	if _, gone := os.Lstat(f.worktree); gone != nil {
		return err
	}
	if err == nil {
		err = fault.Refused.Errorf("%s is no worktree of this repository; move it away yourself", text.Path(f.worktree))
	}
	if ctx := context.WithoutCancel(ctx); lifted {
		err = errors.Join(err, checkout.Administer(ctx, func(a git.Admin) error { return a.Lock(ctx, f.worktree, f.lockReason()) }))
	}
	return err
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

// forgetDeleted drops git's entries for a feature whose directory was deleted
// by hand, and for its tasks' worktrees. They are locked, so git never would.
func forgetDeleted(ctx context.Context, checkout *git.Repo, f Feature) (forgot bool, err error) {
	if _, err := os.Lstat(f.worktree); err == nil {
		return false, nil
	}
	err = checkout.Administer(ctx, func(a git.Admin) error {
		all, err := a.List(ctx)
		for _, w := range all {
			if strings.HasPrefix(string(w.Path)+"/", f.worktree+"/") {
				forgot, err = true, errors.Join(err, a.Forget(ctx, string(w.Path)))
			}
		}
		return err
	})
	return forgot, err
}

// dropBranch deletes a feature's branch if its base has all of it, and otherwise returns its name.
func (f Feature) dropBranch(ctx context.Context, checkout *git.Repo) (string, error) {
	if f.Base == "" {
		return f.Branch, nil
	}
	for _, keeper := range []git.Ref{git.BranchRef(f.Base), f.from} {
		if gone, err := salvage.DropBranch(ctx, checkout, f.Branch, keeper); gone || err != nil {
			return "", err
		}
	}
	return f.Branch, nil
}
