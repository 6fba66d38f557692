package features

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/engine/janitor"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/feature"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/worktree"
)

// Removed is what removing a feature kept.
type Removed struct {
	// Branch is "" if the branch was deleted, because its base has all of its commits.
	Branch string    `json:"branch"`
	Saved  []git.Ref `json:"saved"`
	// Trash has its tasks, its transcripts and its ignored files.
	Trash string `json:"attic"`
}

// Remove saves all that a feature's worktrees hold, then removes them.
func (h Handler) Remove(ctx context.Context, name string, force bool) (removed Removed, err error) {
	settings, err := h.BeginChange(ctx)
	if err != nil {
		return removed, err
	}
	if h.Home.Dir.Feature() != "" {
		return removed, fault.Refused.Errorf("a feature is removed from its project; run: belay -C %s feature remove %s",
			text.Path(h.Home.Dir.Family()), task.Slug(name))
	}
	removed.Saved = []git.Ref{}
	located, checkout, err := feature.Locate(ctx, h.Home.Dir, name)
	if err != nil {
		return removed, err
	}
	f := Feature{Feature: located}
	if forgot, err := feature.ForgetDeleted(ctx, checkout, f.Worktree); forgot || err != nil {
		removed.Branch = f.Branch
		return removed, errors.Join(err, f.RemoveLink())
	}
	var lock *statedir.Lock
	err = feature.Visit(ctx, h.Home.Dir, name, func(found feature.Feature, own *home.Home) (err error) {
		f.Feature = found
		if own != nil {
			lock, err = Handler{app.New(own, h.Actor)}.empty(ctx, checkout, force, &removed)
		}
		return err
	})
	if lock != nil {
		defer func() { err = errors.Join(err, lock.Unlock()) }()
	}
	if err != nil {
		return removed, err
	}
	last, err := store.Read(ctx, h.Home.Store, (*store.Tx).LastRun)
	if err != nil {
		return removed, err
	}
	crash.At(crash.FeatureEmptied)
	door := h.Home.Door(settings, salvage.Scope{Run: last.ID, Feature: f.Slug}, "removing the feature "+f.Slug)
	record := door.Record
	door.Force = force
	door.Record = func(saved salvage.Snapshot, givenUp []salvage.Gap) error {
		if saved.Ref != "" {
			removed.Saved = append(removed.Saved, saved.Ref)
		}
		return record(saved, givenUp)
	}
	if err := f.release(ctx, checkout, worktree.Release{Door: door, Caches: settings.Workspace.Caches, Remove: true}); err != nil {
		return removed, err
	}
	crash.At(crash.FeatureRemoved)
	if err := f.RemoveLink(); err != nil {
		return removed, err
	}
	if door.Trash.Used() {
		removed.Trash = string(door.Trash)
	}
	removed.Branch, err = f.dropBranch(ctx, checkout)
	return removed, err
}

func (f Feature) lockReason() string { return "belay: feature " + f.Slug }

// release unlocks the feature's worktree, unless somebody else locked it, and removes it. If it stays, it is locked again.
func (f Feature) release(ctx context.Context, checkout *git.Repo, how worktree.Release) error {
	var lifted bool
	err := checkout.Administer(ctx, func(a git.Admin) error {
		all, err := a.List(ctx)
		lifted = slices.ContainsFunc(all, func(w git.Worktree) bool { return string(w.Path) == f.Worktree && w.Reason == f.lockReason() })
		if lifted {
			return a.Unlock(ctx, f.Worktree)
		}
		return err
	})
	if err != nil {
		return err
	}
	crash.At(crash.FeatureUnlocked)
	err = worktree.Pool{Repo: checkout, Root: filepath.Dir(f.Worktree)}.Release(ctx, f.Worktree, how)
	if _, gone := os.Lstat(f.Worktree); gone != nil {
		return err
	}
	if err == nil {
		err = fault.Refused.Errorf("%s is no worktree of this repository; move it away yourself", text.Path(f.Worktree))
	}
	if lifted {
		ctx := context.WithoutCancel(ctx)
		err = errors.Join(err, checkout.Administer(ctx, func(a git.Admin) error { return a.Lock(f.Worktree, f.lockReason()) }))
	}
	return err
}

// empty removes a feature's task worktrees, and records its tasks' unapproved commits in the ledger,
// where they outlive the store. It returns the lock that keeps another run from starting there.
func (h Handler) empty(ctx context.Context, checkout *git.Repo, force bool, removed *Removed) (*statedir.Lock, error) {
	if _, err := h.BeginChange(ctx); err != nil {
		return nil, err
	}
	lock, err := h.Home.Dir.LockRun(ctx)
	if err != nil {
		return nil, err
	}
	saved, err := janitor.RemoveAll(ctx, h.Home, force)
	removed.Saved = append(removed.Saved, saved...)
	if err != nil {
		return lock, err
	}
	held, err := feature.Unapproved(ctx, h.Home, checkout)
	if err != nil {
		return lock, err
	}
	ledger, err := h.Home.Approvals(ctx, checkout)
	if err != nil {
		return lock, err
	}
	return lock, ledger.Leave(ctx, slices.Collect(maps.Keys(held)))
}

// dropBranch deletes a feature's branch if its base has all of it, and otherwise returns its name.
func (f Feature) dropBranch(ctx context.Context, checkout *git.Repo) (string, error) {
	if f.Base == "" {
		return f.Branch, nil
	}
	for _, keeper := range []git.Ref{git.BranchRef(f.Base), f.From} {
		if gone, err := salvage.DropBranch(ctx, checkout, f.Branch, keeper); gone || err != nil {
			return "", err
		}
	}
	return f.Branch, nil
}
