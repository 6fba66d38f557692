// Package home is an open project's own state: its directory, its store and
// its settings.
package home

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Home is one project's state.
type Home struct {
	Dir   statedir.Dir
	Store *store.Store
	by    access.Actor
	// guard is set while this process is the project's run.
	guard *atomic.Pointer[guard]
	// changed says that the store has been written since the vault got its copy.
	changed *atomic.Bool
}

// Open opens the state in dir.
func Open(ctx context.Context, dir statedir.Dir) (*Home, error) {
	s, err := store.Open(ctx, dir.Store())
	if err != nil {
		return nil, err
	}
	h := &Home{Dir: dir, Store: s, guard: new(atomic.Pointer[guard]), changed: new(atomic.Bool)}
	if err := h.moveOldApprovals(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return h, nil
}

// As returns the same project, with by named on every event that is recorded through it.
func (h *Home) As(by access.Actor) *Home {
	return &Home{Dir: h.Dir, Store: h.Store, by: by, guard: h.guard, changed: h.changed}
}

// Update makes writes in one transaction. During a run, it first makes sure that the store is still on disk.
func (h *Home) Update(ctx context.Context, writes ...func(*store.Tx) error) error {
	if err := h.restoreIfDeleted(ctx); err != nil {
		return err
	}
	h.changed.Store(true)
	return h.Store.Update(ctx, func(tx *store.Tx) error {
		tx.By = h.by
		return store.Steps(writes...)(tx)
	})
}

// Record adds one event to the journal.
func (h *Home) Record(ctx context.Context, kind journal.Type, id task.ID, detail journal.Detail) error {
	return h.Update(ctx, func(tx *store.Tx) error { return tx.Record(kind, id, detail) })
}

// Task returns one task.
func (h *Home) Task(ctx context.Context, id task.ID) (*record.Task, error) {
	return store.Read(ctx, h.Store, func(tx *store.Tx) (*record.Task, error) { return tx.Task(id) })
}

// Carry returns the uncommitted paths that a task's next attempt inherits, or nil. It takes the paths
// from the carry file, or from the store if the file is missing or damaged. The base always comes from the store.
func (h *Home) Carry(t *record.Task) *donecheck.Carry {
	if t.Work.Carry == nil {
		return nil
	}
	carry := *t.Work.Carry
	path := h.Dir.Carry(t.ID)
	fromFile, err := donecheck.ReadCarry(path, int(t.ID))
	_, statErr := os.Lstat(path)
	switch {
	case fromFile != nil && fromFile.Top == carry.Top:
		carry = *fromFile
	case err == nil && statErr == nil && fromFile == nil, time.Since(carry.At) > donecheck.CarryMaxAge:
		carry = donecheck.Carry{Format: carry.Format, TaskID: carry.TaskID, Top: carry.Top}
	}
	carry.At, carry.Head, carry.Unborn = time.Now(), "", false
	if t.Work.Open {
		carry.Head, carry.Unborn = string(t.Work.Base), t.Work.Base == ""
	}
	return &carry
}

// WriteCarry makes the carry file agree with a task.
func (h *Home) WriteCarry(t *record.Task) error {
	if t.Work.Carry == nil {
		return donecheck.ClearCarry(h.Dir.Carry(t.ID))
	}
	return donecheck.WriteCarry(h.Dir.Carry(t.ID), t.Work.Carry)
}

// CloseLeftWork closes the decision on a task's uncommitted work, if there is one, and makes the carry file agree with the task.
func (h *Home) CloseLeftWork(tx *store.Tx, t *record.Task, why string) error {
	if err := tx.Supersede(t.ID, why); err != nil {
		return err
	}
	return h.WriteCarry(t)
}

// WithTree runs fn while no other belay changes the working tree or starts an attempt.
func (h *Home) WithTree(ctx context.Context, fn func() error) error {
	if err := h.restoreIfDeleted(ctx); err != nil {
		return err
	}
	lock, err := h.Dir.LockTree(ctx)
	if err != nil {
		return err
	}
	return errors.Join(fn(), lock.Unlock())
}

// Repos returns the project's repository or, if it is none, those inside it.
func (h *Home) Repos(ctx context.Context) ([]*git.Repo, error) {
	return salvage.Repos(ctx, h.Dir.Root)
}

// Create makes a new store in dir, and opens it. Task ids start after any that a lost store's transcripts and refs use.
func Create(ctx context.Context, dir statedir.Dir) (*Home, error) {
	last, err := dir.LastTask()
	if err != nil {
		return nil, err
	}
	if err := store.Create(ctx, dir.Store()); err != nil {
		return nil, err
	}
	if err := config.Create(dir.Config()); err != nil {
		return nil, err
	}
	h, err := Open(ctx, dir)
	if err != nil || last == 0 {
		return h, err
	}
	return h, h.Update(ctx, func(tx *store.Tx) error { return tx.StartIDsAfter(last) })
}

// Close closes the store.
func (h *Home) Close() error { return h.Store.Close() }
