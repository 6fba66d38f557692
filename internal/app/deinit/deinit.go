// Package deinit removes all that belay has added to a project, after saving the work that exists nowhere else.
package deinit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/bundle"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct {
	app.Base
	// RemoveFeature removes one of the project's features, and returns the refs that hold what it had.
	RemoveFeature func(ctx context.Context, slug string, force bool) ([]git.Ref, error)
}

// Options says how a project is removed.
type Options struct {
	DryRun bool
	// Bundle is a new file for the work that only belay has, or "".
	Bundle string
	// Force gives up what no snapshot can hold.
	Force bool
}

// Left is what Deinit removed and kept or, in a dry run, would.
type Left struct {
	DryRun  bool     `json:"dry_run"`
	Removed []string `json:"removed"`
	// Work is what exists nowhere else.
	Work []string `json:"work"`
	// Kept lists what belay added and does not remove, each with the reason.
	Kept    []string         `json:"kept"`
	Bundles []bundle.Written `json:"bundles"`
}

// removal is one thing that Deinit removes, once all work is safe.
type removal struct {
	what string
	do   func() error
}

// removals lists the steps in order. The store goes last, so that a deinit which fails or is killed can be repeated.
func (h Handler) removals(ctx context.Context, s *inventory) (steps []removal) {
	for _, r := range s.repos {
		steps = append(steps, r.removals(ctx)...)
		if r.vault != nil && len(r.others) > 0 && r == s.repos[0] {
			steps = append(steps, removal{"the project's copy in " + text.Path(r.vault.Dir()), func() error { return h.Home.DropCopy(r.vault) }})
		}
	}
	if s.exclude != "" {
		file := s.repos[0].ExcludeFile()
		what := "the line " + text.Path(s.exclude) + " in " + text.Path(file)
		steps = append(steps, removal{what, func() error { return statedir.DropLine(file, s.exclude) }})
	}
	what := text.Path(h.Home.Dir.Path()) + ", with the tasks, settings and transcripts"
	return append(steps, removal{what, func() error { return removeStateDir(ctx, h.Home.Dir) }})
}

// removeStateDir leaves the store for last. Its log, which holds its latest changes, outlasts it.
func removeStateDir(ctx context.Context, dir statedir.Dir) error {
	if err := sandbox.SweepScratch(ctx, dir); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir.Path())
	for _, entry := range entries {
		if path := dir.Path(entry.Name()); !strings.HasPrefix(path, dir.Store()) && path != bundleList(dir) {
			err = errors.Join(err, salvage.RemoveAll(path))
		}
	}
	if err != nil {
		return err
	}
	if err := os.RemoveAll(dir.Store()); err != nil {
		return err
	}
	return os.RemoveAll(dir.Path())
}

// Deinit removes all that belay added for the project. After a failure it still
// returns the bundles that it wrote.
//
// Order: take an inventory, and refuse; save what the worktrees hold to refs and
// the trash, and remove them; take the inventory again; write the bundle; remove the rest.
func (h Handler) Deinit(ctx context.Context, how Options) (left Left, err error) {
	left = Left{DryRun: how.DryRun, Removed: []string{}, Bundles: []bundle.Written{}}
	if err := app.MayChange(h.Home.Dir); err != nil {
		return left, err
	}
	if name := h.Home.Dir.Feature(); name != "" {
		return left, fault.Refused.Errorf("this is a feature; remove it with: belay -C %s feature remove %s", text.Path(h.Home.Dir.Family()), name)
	}
	if !how.DryRun {
		if _, err := h.BeginChange(ctx); err != nil {
			return left, err
		}
		lock, lockErr := h.Home.Dir.LockRun(ctx)
		if lockErr != nil {
			return left, lockErr
		}
		defer func() { err = errors.Join(err, lock.Unlock()) }()
	} else if err := mustBeIdle(h.Home.Dir); err != nil {
		return left, err
	}
	if err := h.refuseLosses(ctx, how); err != nil {
		return left, err
	}
	s, err := h.takeInventory(ctx, claims{})
	if err != nil {
		return left, err
	}
	if left.Bundles, err = earlierBundles(h.Home.Dir); err != nil {
		return left, err
	}
	if how.Bundle, err = s.checkBundle(besideEarlier(how.Bundle, left.Bundles)); err != nil {
		return left, err
	}
	for _, path := range s.worktrees {
		left.Removed = append(left.Removed, "the worktree "+text.Path(path))
	}
	for _, step := range h.removals(ctx, s) {
		left.Removed = append(left.Removed, step.what)
	}
	left.Work, left.Kept = s.work, s.kept
	if how.DryRun {
		return left, nil
	}
	if err := h.refuseRemoteWork(ctx, s.worktrees, how); err != nil {
		return left, err
	}
	if err := s.refuse(how, "the project stays"); err != nil {
		return left, err
	}
	if err := h.clearWorktrees(ctx, s, how.Force); err != nil {
		return left, err
	}
	if s, err = h.takeInventory(ctx, s.claims); err != nil {
		return left, err
	}
	if err := s.refuse(how, "the project stays"); err != nil {
		return left, err
	}
	left.Work, left.Kept = s.work, s.kept
	if left.Bundles, err = s.addBundles(ctx, left.Bundles, how.Bundle); err != nil {
		return left, err
	}
	crash.At(crash.BundleWritten)
	// Once the project has left the ledger, the repository's other projects may lift its rejections.
	ledger, err := h.Home.Approvals(ctx, s.checkout)
	if err != nil {
		return left, err
	}
	if err := ledger.Leave(ctx, nil); err != nil {
		return left, err
	}
	for _, step := range h.removals(context.WithoutCancel(ctx), s) {
		if err := step.do(); err != nil {
			return left, fmt.Errorf("remove %s: %w", step.what, err)
		}
		crash.At(crash.PartRemoved)
	}
	return left, nil
}

// refuseLosses keeps the vault while it is all that has something which a task destroyed. No bundle holds ignored files or settings.
func (h Handler) refuseLosses(ctx context.Context, how Options) error {
	if how.DryRun || how.Force {
		return nil
	}
	open, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]*record.Decision, error) { return tx.OpenDecisions(0) })
	for _, d := range open {
		if d.Kind == task.Destroyed {
			return fault.Refused.Errorf("the project stays, since only its vault has what task %d destroyed; answer first: belay decision show %d", d.TaskID, d.ID)
		}
	}
	return err
}

func mustBeIdle(dir statedir.Dir) error {
	pid, running, err := dir.Runner()
	if running {
		return fault.Refused.Errorf("a run is already going in %s (pid %d); let it end, or stop it", text.Path(dir.Root), pid)
	}
	return err
}

// refuse stops a removal that would lose work.
func (s *inventory) refuse(how Options, outcome string) error {
	for _, r := range s.repos {
		if err := r.refuseVault(outcome); err != nil && !how.Force {
			return err
		}
	}
	if len(s.work) == 0 || how.Bundle != "" {
		return nil
	}
	return fault.Refused.Errorf("%s, since this work exists nowhere else:\n  %s\ntake it with you: belay deinit --bundle FILE",
		outcome, strings.Join(s.work, "\n  "))
}

// checkBundle makes name absolute, and refuses a file that exists or that deinit would remove. "" stays "".
func (s *inventory) checkBundle(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	dir, err := statedir.At(filepath.Dir(name))
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir.Root, filepath.Base(name))
	if _, err := os.Lstat(path); err == nil {
		return "", fault.Usage.Errorf("%s exists; give --bundle a new name", text.Path(name))
	}
	var toRemove []string
	if _, none := os.Lstat(s.dir.Path()); none == nil {
		own, err := statedir.At(s.dir.Path())
		if err != nil {
			return "", err
		}
		toRemove = append(toRemove, own.Root)
	}
	for _, worktree := range s.worktrees {
		toRemove = append(toRemove, worktree, sandbox.BoxOf(worktree))
	}
	for _, r := range s.repos {
		toRemove = append(toRemove, r.ownDir())
		if r.vault != nil {
			toRemove = append(toRemove, r.vault.Dir())
		}
	}
	for _, gone := range toRemove {
		if policy.Within(path, gone) {
			return "", fault.Usage.Errorf("%s would be removed with %s; give --bundle a file elsewhere", text.Path(name), text.Path(gone))
		}
	}
	return path, nil
}

// export writes the first repository that has work to path, and each further one to path.2, path.3 and so on.
func (s *inventory) export(ctx context.Context, path string) ([]bundle.Written, error) {
	all := []bundle.Written{}
	if len(s.repos) == 0 && len(s.files) > 0 {
		return all, fault.Refused.Errorf("there is no repository to make a bundle of; move %s away yourself", text.Path(s.dir.Path(s.files[0])))
	}
	for i, r := range s.repos {
		one := bundle.Bundle{Repo: r.Repo, Tips: r.unique, Root: s.dir.Path()}
		if i == 0 {
			one.Files = s.files
		}
		if len(one.Tips)+len(one.Files) == 0 {
			continue
		}
		name := path
		if len(all) > 0 {
			name = fmt.Sprintf("%s.%d", path, len(all)+1)
		}
		written, err := one.Write(ctx, name)
		if err != nil {
			return all, err
		}
		all = append(all, written)
	}
	return all, nil
}

// refuseRemoteWork keeps a project from being removed while it has work, or an agent, on other machines.
func (h Handler) refuseRemoteWork(ctx context.Context, worktrees []string, how Options) error {
	if how.Force {
		return nil
	}
	holds, err := backends.HoldsWork(ctx, h.Home.Dir, h.Home.Config, worktrees)
	if err != nil {
		return fault.Refused.Errorf("belay cannot tell whether the project has work on the fleet (%w); mend that, or go on with --force", err)
	} else if holds {
		return fault.Refused.Errorf("the project has work on the fleet; take it in with: belay run, " +
			"after belay task skip ID for a task that is not to go on; or give it up with --force")
	}
	return nil
}
