// Package pool lists and prunes the worktrees that tasks run in.
package pool

import (
	"context"
	"errors"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/engine/janitor"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct{ app.Base }

// Pooled is one of the project's task worktrees.
type Pooled struct {
	Path string `json:"path"`
	// State is running, kept, idle, locked (by a person) or abandoned.
	State  string   `json:"state"`
	TaskID *task.ID `json:"task_id"`
	Branch string   `json:"branch"`
	Locked bool     `json:"locked"`
	// Left is what a kept one holds, and Next what deals with that.
	Left string      `json:"left"`
	Next task.Remedy `json:"-"`
}

// List lists the task worktrees.
func (h Handler) List(ctx context.Context) ([]Pooled, error) {
	s, err := janitor.NewSweep(ctx, h.Home)
	if err != nil {
		return nil, err
	}
	_, slots, err := s.Slots(ctx)
	all := []Pooled{}
	for _, slot := range slots {
		owner, err := s.Owner(ctx, slot)
		if err != nil {
			return nil, err
		}
		w := Pooled{Path: string(slot.Path), State: "abandoned", Branch: slot.Branch.Short(), Locked: slot.Locked}
		switch {
		case janitor.Keeps(owner, slot) && owner.Status == task.InProgress:
			w.State, w.TaskID = "running", &owner.ID
		case janitor.Keeps(owner, slot):
			w.State, w.TaskID, w.Left, w.Next = "kept", &owner.ID, owner.Work.Left, owner.Next()
			if q, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) (*record.Decision, error) { return tx.LeftWork(owner.ID) }); err != nil {
				return nil, err
			} else if q != nil {
				w.Next = task.Remedy{Action: task.ShowDecision, Decision: q.ID}
			}
		case slot.Idle:
			w.State = "idle"
		case slot.Locked && slot.Task == 0:
			w.State = "locked"
		default:
			w.Next = task.PruneWorktrees.With()
		}
		all = append(all, w)
	}
	return all, err
}

// Prune removes the worktrees that are idle or abandoned, after saving what they hold.
func (h Handler) Prune(ctx context.Context, force bool) (swept []janitor.Swept, err error) {
	if _, err := h.BeginChange(ctx); err != nil {
		return nil, err
	}
	s, err := janitor.NewSweep(ctx, h.Home)
	if err != nil {
		return nil, err
	}
	// A run's worktree has no owner on record while it is being set up or recycled.
	lock, err := h.Home.Dir.LockRun(ctx)
	s.Idle, s.OnlyIdle, s.Force = true, lock == nil, force
	if lock != nil {
		defer func() { err = errors.Join(err, lock.Unlock()) }()
	} else if fault.KindOf(err) != fault.Refused {
		return nil, err
	}
	return s.Do(ctx)
}
