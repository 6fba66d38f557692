package project

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Tasks lists every task, by id.
func (p *Project) Tasks(ctx context.Context) ([]*record.Task, error) {
	return store.Read(ctx, p.home.Store, (*store.Tx).Tasks)
}

// Task returns one task.
func (p *Project) Task(ctx context.Context, id task.ID) (*record.Task, error) {
	return p.home.Task(ctx, id)
}

// Edit is the fields of a task that a person sets. A nil field stays as it is.
type Edit struct {
	Title, Description *string
	Priority           *int
	DependsOn          *[]task.ID
	// Check is the task's own check command. With "" it has the project's again.
	Check *string
}

func (e Edit) apply(t *record.Task) error {
	if e.Title != nil {
		t.Title = strings.TrimSpace(*e.Title)
	}
	if e.Description != nil {
		t.Description = *e.Description
	}
	if e.Priority != nil {
		t.Priority = *e.Priority
	}
	if e.DependsOn != nil {
		t.DependsOn = *e.DependsOn
	}
	if e.Check != nil {
		own := map[string]string{}
		maps.Copy(own, t.Settings)
		if own[string(config.CheckCommand)], t.Settings = *e.Check, own; strings.TrimSpace(*e.Check) == "" {
			delete(own, string(config.CheckCommand))
		}
	}
	return t.Validate()
}

// AddTask adds a task to the queue.
func (p *Project) AddTask(ctx context.Context, edit Edit) (*record.Task, error) {
	t := &record.Task{Priority: record.DefaultPriority}
	if err := errors.Join(byPerson(p.home.Dir), edit.apply(t)); err != nil {
		return nil, err
	}
	if err := p.home.Update(ctx, func(tx *store.Tx) error { return addTask(tx, t) }); err != nil {
		return nil, err
	}
	return p.Task(ctx, t.ID)
}

func addTask(tx *store.Tx, t *record.Task) error {
	if err := tx.AddTask(t); err != nil {
		return err
	}
	return tx.Record(journal.TaskAdded, t.ID, journal.Detail{Message: "added: " + text.Line(t.Title, 200)})
}

// changeTask changes a task that is not running, and records that. then
// completes the transaction.
func (p *Project) changeTask(ctx context.Context, id task.ID, kind journal.Type, message string,
	change func(*record.Task) error, then func(*store.Tx, *record.Task) error,
) (t *record.Task, err error) {
	if _, err := p.settle(ctx); err != nil {
		return nil, err
	}
	err = p.home.Update(ctx, func(tx *store.Tx) error {
		t, err = tx.ChangeTask(id, func(t *record.Task) error {
			if t.Status == task.InProgress {
				return fault.Refused.Errorf("task %d is running; wait for it, or end the run with: belay stop", id)
			}
			return change(t)
		})
		if err == nil {
			err = then(tx, t)
		}
		if err == nil && kind != journal.TaskEdited {
			err = tx.EndPause(id)
		}
		if err != nil {
			return err
		}
		return tx.Record(kind, id, journal.Detail{Message: message})
	})
	return t, err
}

// EditTask changes what a task says.
func (p *Project) EditTask(ctx context.Context, id task.ID, edit Edit) (*record.Task, error) {
	if edit == (Edit{}) {
		return nil, fault.Usage.Errorf("nothing to change; give --title, --desc, --desc-file, --priority, --depends-on or --check")
	}
	_, err := p.changeTask(ctx, id, journal.TaskEdited, "edited", edit.apply, func(tx *store.Tx, t *record.Task) error {
		return tx.SetDependencies(id, t.DependsOn)
	})
	if err != nil {
		return nil, err
	}
	return p.Task(ctx, id)
}

// ResetTask puts a task back in the queue. Its work stays, and its next
// attempt is told note.
func (p *Project) ResetTask(ctx context.Context, id task.ID, note string) (*record.Task, error) {
	return p.changeTask(ctx, id, journal.TaskReset, "reset", func(t *record.Task) error {
		if note = strings.TrimSpace(note); note != "" {
			t.Guidance = append(t.Guidance, note)
		}
		// A failed task is reset to try again, and a pending one to go on wherever the user is.
		if t.Status == task.Pending {
			t.Work.On = ""
		}
		return t.Move(task.Pending, "")
	}, func(*store.Tx, *record.Task) error { return nil })
}

// SkipTask gives a task up, and lets those that depend on it run. Its work
// stays where it is, and counts as the user's from then on.
func (p *Project) SkipTask(ctx context.Context, id task.ID) (*record.Task, error) {
	return p.changeTask(ctx, id, journal.TaskSkipped, "skipped by a person", func(t *record.Task) error {
		return t.Move(task.Skipped, "")
	}, func(tx *store.Tx, t *record.Task) error {
		if err := tx.Supersede(id, "the task was skipped; its work stays saved"); err != nil {
			return err
		}
		return p.home.WriteCarry(t)
	})
}

// RemoveTask deletes a task. Its commits, events and recovery refs stay.
func (p *Project) RemoveTask(ctx context.Context, id task.ID) (*record.Task, error) {
	return p.changeTask(ctx, id, journal.TaskRemoved, "removed", func(t *record.Task) error {
		if t.Work.Open && t.Place.Isolation.Merges() {
			return fault.Refused.Errorf("task %d has unfinished work on the branch %s; first give it up with: belay task skip %[1]d", id, t.Place.Branch)
		} else if t.Work.Open {
			return fault.Refused.Errorf("task %d has unfinished work; first move it away (belay task set-aside %[1]d) or accept it (belay task skip %[1]d)", id)
		}
		t.Work.Carry = nil
		return nil
	}, func(tx *store.Tx, t *record.Task) error {
		dependents, err := tx.Dependents(id)
		if err == nil && len(dependents) > 0 {
			err = fault.Refused.Errorf("task %s depends on task %d; change that first with: belay task edit %d --depends-on IDS", task.Join(dependents, ", "), id, dependents[0])
		}
		if err != nil {
			return err
		}
		if err := tx.Supersede(id, "the task was removed"); err != nil {
			return err
		}
		if err := tx.RemoveTask(id); err != nil {
			return err
		}
		return p.home.WriteCarry(t)
	})
}
