package janitor

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
	"github.com/belay-run/belay/internal/worktree"
)

// Sweep clears away the worktrees that nobody needs. It saves first, and leaves
// alone those that are locked for an unfinished task or by a person.
type Sweep struct {
	Home     *home.Home
	Checkout *git.Repo
	Settings *config.Config
	// Idle removes the pool's idle worktrees too. OnlyIdle is for while a run is going.
	Idle, OnlyIdle bool
	// Kept removes those of unfinished tasks as well, for a project that is being removed.
	Kept bool
	// Force gives up what no snapshot can hold.
	Force bool
}

// NewSweep returns the sweep of a project that is a repository.
func NewSweep(ctx context.Context, h *home.Home) (s Sweep, err error) {
	s.Home = h
	if s.Settings, err = h.Config(ctx); err != nil {
		return s, err
	}
	s.Checkout, err = h.Dir.Checkout(ctx)
	return s, err
}

// Slots lists the project's worktrees.
func (s Sweep) Slots(ctx context.Context) (worktree.Pool, []worktree.Slot, error) {
	pool, err := s.Home.Pool(s.Checkout, s.Settings)
	if err != nil {
		return pool, nil, err
	}
	slots, err := pool.Slots(ctx)
	return pool, slots, err
}

// RemoveAll removes every worktree of a project that is itself being removed. It returns the refs that hold what they had.
func RemoveAll(ctx context.Context, h *home.Home, force bool) (saved []git.Ref, err error) {
	s, err := NewSweep(ctx, h)
	if err != nil {
		return nil, err
	}
	s.Idle, s.Kept, s.Force = true, true, force
	all, err := s.Do(ctx)
	for _, swept := range all {
		if swept.Saved != "" {
			saved = append(saved, swept.Saved)
		}
		if !swept.Removed && err == nil {
			err = fault.Refused.Errorf("the worktree %s stays: %s; free it with: git worktree unlock %[1]s", text.Path(swept.Path), swept.Why)
		}
	}
	return saved, err
}

// Swept is what became of one worktree.
type Swept struct {
	Path    string `json:"path"`
	Removed bool   `json:"removed"`
	// Why says why it stays.
	Why string `json:"why,omitempty"`
	// Saved holds what it had, and Trash its ignored files.
	Saved git.Ref `json:"saved,omitempty"`
	Trash string  `json:"attic,omitempty"`
}

// Do sweeps. The error names each worktree that should have gone and could not.
func (s Sweep) Do(ctx context.Context) (all []Swept, err error) {
	pool, slots, err := s.Slots(ctx)
	if err != nil {
		return nil, err
	}
	all = []Swept{}
	for _, slot := range slots {
		swept, slotErr := s.one(ctx, pool, slot)
		if slotErr != nil {
			swept.Why = slotErr.Error()
			err = errors.Join(err, fmt.Errorf("the worktree %s: %w", slot.Path, slotErr))
		}
		all = append(all, swept)
	}
	return all, errors.Join(err, workspace.PruneHomes(pool.Root, s.Idle && !s.OnlyIdle))
}

func (s Sweep) one(ctx context.Context, pool worktree.Pool, slot worktree.Slot) (swept Swept, err error) {
	swept.Path = string(slot.Path)
	owner, err := s.Owner(ctx, slot)
	if err != nil {
		return swept, err
	}
	free := !s.OnlyIdle
	if slot.Idle && s.Idle {
		if free, err = pool.Reserve(ctx, swept.Path); err != nil {
			return swept, err
		}
	}
	switch {
	case Keeps(owner, slot) && !s.Kept:
		swept.Why = fmt.Sprintf("it is locked for task %d, which is %s", owner.ID, owner.Outcome())
	case slot.Locked && slot.Task == 0:
		swept.Why = "somebody has locked it"
	case slot.Idle && !s.Idle:
		swept.Why = "it is idle"
	case !free:
		swept.Why = "a run is going"
	default:
		return s.remove(ctx, pool, swept, owner)
	}
	return swept, nil
}

func (s Sweep) remove(ctx context.Context, pool worktree.Pool, swept Swept, owner *record.Task) (Swept, error) {
	last, err := store.Read(ctx, s.Home.Store, (*store.Tx).LastRun)
	if err != nil {
		return swept, err
	}
	scope := salvage.Scope{Run: last.ID, Feature: s.Home.Dir.Feature()}
	if owner != nil {
		scope.Task = owner.ID
	}
	// The task lets go on record first, since another may get the same path.
	if owner != nil && string(owner.Place.Worktree) == swept.Path && !s.Kept {
		if err := s.Home.Update(ctx, func(tx *store.Tx) error {
			_, err := tx.ChangeTask(owner.ID, func(t *record.Task) { t.Place.Worktree = "" })
			return err
		}); err != nil {
			return swept, err
		}
	}
	crash.At(crash.WorktreeDisowned)
	door := s.Home.Door(s.Settings, scope, "removing the worktree "+swept.Path)
	write := door.Record
	door.Force, door.Record = s.Force, func(saved salvage.Snapshot, givenUp []salvage.Gap) error {
		swept.Saved = saved.Ref
		return write(saved, givenUp)
	}
	how := worktree.Release{Door: door, Caches: s.Settings.Workspace.Caches, Remove: true, First: workspace.ClearSandbox(ctx, swept.Path)}
	err = pool.Release(ctx, swept.Path, how)
	crash.At(crash.WorktreeSwept)
	swept.Removed = err == nil
	if door.Trash.Used() {
		swept.Trash = string(door.Trash)
	}
	if err == nil && owner != nil && !owner.Work.Open && owner.Place.Isolation == task.OwnWorktree {
		_, err = salvage.DropBranch(ctx, s.Checkout, owner.Place.Branch, git.BranchRef(owner.Place.Target))
	}
	return swept, err
}

// Keeps reports whether a worktree's owner, which may be nil, still has work in it.
func Keeps(owner *record.Task, slot worktree.Slot) bool {
	return owner != nil && owner.Place.Worktree == slot.Path && (owner.Work.Open || owner.Status == task.InProgress || owner.Reason.AtGate())
}

// Owner is the task that a worktree was locked for or is claimed by, or nil.
func (s Sweep) Owner(ctx context.Context, slot worktree.Slot) (*record.Task, error) {
	return store.Read(ctx, s.Home.Store, func(tx *store.Tx) (*record.Task, error) {
		open, err := tx.Attention()
		for _, t := range open {
			if Keeps(t, slot) {
				return t, nil
			}
		}
		if err != nil || slot.Task == 0 {
			return nil, err
		}
		t, err := tx.Task(slot.Task)
		if fault.KindOf(err) == fault.NotFound {
			return nil, nil
		}
		return t, err
	})
}
