package run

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
	"github.com/belay-run/belay/internal/worktree"
)

// Sweep clears away the worktrees that nobody needs. It saves first, and leaves
// alone those that are locked for an unfinished task or by a person.
type Sweep struct {
	*home.Home
	Checkout *git.Repo
	Settings *config.Config
	// Idle removes the pool's idle worktrees too. OnlyIdle is for while a run is going.
	Idle, OnlyIdle bool
	// Kept removes those of unfinished tasks as well, for a project that is being removed.
	Kept bool
	// Force gives up what no snapshot can hold.
	Force bool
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
	pool, err := s.Pool(s.Checkout, s.Settings)
	if err != nil {
		return nil, err
	}
	slots, err := pool.Slots(ctx)
	all = []Swept{}
	for _, slot := range slots {
		swept, slotErr := s.one(ctx, pool, slot)
		if slotErr != nil {
			swept.Why = slotErr.Error()
			err = errors.Join(err, fmt.Errorf("the worktree %s: %w", slot.Path, slotErr))
		}
		all = append(all, swept)
	}
	return all, err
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
	last, err := store.Read(ctx, s.Store, (*store.Tx).LastRun)
	if err != nil {
		return swept, err
	}
	scope := salvage.Scope{Run: last.ID, Feature: s.Dir.Feature()}
	if owner != nil {
		scope.Task = owner.ID
	}
	// The task lets go on record first, since another may get the same path.
	if owner != nil && string(owner.Place.Worktree) == swept.Path && !s.Kept {
		if err := s.Update(ctx, func(tx *store.Tx) error {
			_, err := tx.ChangeTask(owner.ID, func(t *record.Task) error {
				t.Place.Worktree = ""
				return nil
			})
			return err
		}); err != nil {
			return swept, err
		}
	}
	crash.At(crash.WorktreeDisowned)
	door := s.Door(s.Settings, scope, "removing the worktree "+swept.Path)
	record := door.Record
	door.Force, door.Record = s.Force, func(saved salvage.Snapshot, givenUp []salvage.Gap) error {
		swept.Saved = saved.Ref
		return record(saved, givenUp)
	}
	err = pool.Release(ctx, swept.Path, worktree.Release{Door: door, Caches: s.Settings.Workspace.Caches, Remove: true, First: clearBox(ctx, swept.Path)})
	crash.At(crash.WorktreeSwept)
	if swept.Removed = err == nil; door.Trash.Used() {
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
	return store.Read(ctx, s.Store, func(tx *store.Tx) (*record.Task, error) {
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
