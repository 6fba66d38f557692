package project

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/run"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Pooled is one of the project's task worktrees.
type Pooled struct {
	Path string `json:"path"`
	// State is running, kept, idle, locked (by a person) or abandoned.
	State  string   `json:"state"`
	TaskID *task.ID `json:"task_id"`
	Branch string   `json:"branch"`
	Locked bool     `json:"locked"`
	// Left is what a kept one holds, and Next the command that deals with that.
	Left string `json:"left"`
	Next string `json:"next"`
}

func (p *Project) checkout(ctx context.Context) (*git.Repo, error) {
	repo, err := p.home.Dir.Repo(ctx)
	if repo == nil && err == nil {
		err = fault.Usage.Errorf("this is not a git repository; make it one with: git init")
	}
	return repo, err
}

func (p *Project) sweep(ctx context.Context) (s run.Sweep, err error) {
	s.Home = p.home
	if s.Settings, err = p.Config(ctx); err == nil {
		s.Checkout, err = p.checkout(ctx)
	}
	return s, err
}

// Pool lists the task worktrees.
func (p *Project) Pool(ctx context.Context) ([]Pooled, error) {
	s, err := p.sweep(ctx)
	if err != nil {
		return nil, err
	}
	pool, err := p.home.Pool(s.Checkout, s.Settings)
	if err != nil {
		return nil, err
	}
	slots, err := pool.Slots(ctx)
	all := []Pooled{}
	for _, slot := range slots {
		owner, err := s.Owner(ctx, slot)
		if err != nil {
			return nil, err
		}
		w := Pooled{Path: string(slot.Path), State: "abandoned", Branch: slot.Branch.Short(), Locked: slot.Locked}
		switch {
		case run.Keeps(owner, slot) && owner.Status == task.InProgress:
			w.State, w.TaskID = "running", &owner.ID
		case run.Keeps(owner, slot):
			w.State, w.TaskID, w.Left, w.Next = "kept", &owner.ID, owner.Work.Left, owner.Next()
			if q, err := store.Read(ctx, p.home.Store, func(tx *store.Tx) (*record.Decision, error) { return tx.LeftWork(owner.ID) }); err != nil {
				return nil, err
			} else if q != nil {
				w.Next = fmt.Sprintf("belay decision show %d", q.ID)
			}
		case slot.Idle:
			w.State = "idle"
		case slot.Locked && slot.Task == 0:
			w.State = "locked"
		default:
			w.Next = "belay worktree prune"
		}
		all = append(all, w)
	}
	return all, err
}

// Prune removes the worktrees that are idle or abandoned, after saving what they hold.
func (p *Project) Prune(ctx context.Context, force bool) (swept []run.Swept, err error) {
	if _, err := p.settle(ctx); err != nil {
		return nil, err
	}
	s, err := p.sweep(ctx)
	if err != nil {
		return nil, err
	}
	// A run's worktree has no owner on record while it is being set up or recycled.
	lock, err := p.home.Dir.LockRun(ctx)
	if s.Idle, s.OnlyIdle, s.Force = true, lock == nil, force; lock != nil {
		defer func() { err = errors.Join(err, lock.Unlock()) }()
	} else if fault.KindOf(err) != fault.Refused {
		return nil, err
	}
	return s.Do(ctx)
}
