// Package tasks lists, adds and changes tasks.
package tasks

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/landed"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/tasklist"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct{ app.Base }

// List returns every task, by id.
func (h Handler) List(ctx context.Context) ([]*record.Task, error) {
	tasks, err := store.Read(ctx, h.Home.Store, (*store.Tx).Tasks)
	if err != nil {
		return nil, err
	}
	return tasks, h.markLostCommits(ctx, tasks...)
}

// markLostCommits marks the done tasks whose commits have left their branch. A repository that cannot be read marks none.
func (h Handler) markLostCommits(ctx context.Context, tasks ...*record.Task) error {
	if !slices.ContainsFunc(tasks, func(t *record.Task) bool { return t.Status == task.Done && t.Work.Commits > 0 }) {
		return nil
	}
	if repo, err := h.Home.Dir.Repo(ctx); err == nil {
		return landed.Mark(ctx, repo, tasks...)
	}
	return nil
}

// Get returns one task.
func (h Handler) Get(ctx context.Context, id task.ID) (*record.Task, error) {
	t, err := h.Home.Task(ctx, id)
	if err != nil {
		return nil, err
	}
	return t, h.markLostCommits(ctx, t)
}

// History lists a task's attempts that have ended, oldest first.
func (h Handler) History(ctx context.Context, id task.ID) ([]store.Past, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]store.Past, error) { return tx.PastAttempts(id) })
}

// Edit is the fields of a task that a person sets. A nil field stays as it is.
type Edit struct {
	Title, Description *string
	Priority           *int
	DependsOn          *[]task.ID
	// These take the place of the project's settings. With "" the task has the project's again.
	Check, Model, Effort *string
	// Allowed are the guards that only flag the task.
	Allowed *[]task.Guard
}

// settings are the task's own that the edit changes, checked and in their canonical spelling.
func (e Edit) settings() ([]config.Change, error) {
	values := map[config.Name]string{}
	for name, value := range map[config.Name]*string{config.CheckCommand: e.Check, config.Model: e.Model, config.Effort: e.Effort} {
		if value != nil {
			values[name] = *value
		}
	}
	return config.Parse(values)
}

func (e Edit) apply(t *record.Task, settings []config.Change) {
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
	if e.Allowed != nil {
		t.Allowed = *e.Allowed
	}
	for _, change := range settings {
		t.Set(string(change.Key.Name), change.Value)
		// A task with a provider of its own has no use for the project's model.
		if change.Value == "" && (change.Key.Name == config.CheckCommand || t.Settings[string(config.Provider)] == "") {
			delete(t.Settings, string(change.Key.Name))
		}
	}
}

// Add puts a task in the queue.
func (h Handler) Add(ctx context.Context, edit Edit) (*record.Task, error) {
	t := &record.Task{Priority: record.DefaultPriority}
	settings, err := edit.settings()
	edit.apply(t, settings)
	if err := errors.Join(err, app.MayChange(h.Home.Dir), t.Validate()); err != nil {
		return nil, err
	}
	key := h.requestKey("add", t.Title, t.Description, t.Priority, t.DependsOn)
	err = h.Home.Update(ctx, func(tx *store.Tx) (err error) {
		if t.ID, err = tx.Requested(key); t.ID != 0 || err != nil {
			return err
		}
		if err := tx.AddTask(t); err != nil {
			return err
		}
		return tx.AddRequest(key, t.ID)
	})
	if err != nil {
		return nil, err
	}
	crash.At(crash.TaskAdded)
	return h.Get(ctx, t.ID)
}

// requestKey is the same for a request that is sent again with the same content. It is "" if the caller has given no key.
func (h Handler) requestKey(content ...any) string {
	if h.Key == "" {
		return ""
	}
	return string(seen.Of(h.Actor, h.Key, seen.Of(content...)))
}

// AddAll adds all of drafts to the queue, in their order, or none of them.
func (h Handler) AddAll(ctx context.Context, drafts []tasklist.Draft) ([]*record.Task, error) {
	if err := errors.Join(app.MayChange(h.Home.Dir), tasklist.Check(drafts)); err != nil {
		return nil, err
	}
	var added []*record.Task
	err := h.Home.Update(ctx, func(tx *store.Tx) (err error) {
		added, err = tx.AddDrafts(drafts)
		return err
	})
	return added, err
}

// Edit changes what a task says.
func (h Handler) Edit(ctx context.Context, id task.ID, edit Edit) (*record.Task, error) {
	if edit == (Edit{}) {
		return nil, fault.Usage.Errorf("nothing to change; give --title, --desc, --desc-file, --priority, --depends-on, --check, --model, --effort or --allow")
	}
	settings, err := edit.settings()
	if err != nil {
		return nil, err
	}
	apply := func(t *record.Task) { edit.apply(t, settings) }
	return h.ChangeTask(ctx, id, journal.TaskEdited, "edited", func(tx *store.Tx, t *record.Task) (*record.Task, error) {
		apply(t)
		if err := t.Validate(); err != nil {
			return nil, err
		}
		if _, err := tx.ChangeTask(id, apply); err != nil {
			return nil, err
		}
		if err := tx.SetDependencies(id, t.DependsOn); err != nil {
			return nil, err
		}
		return tx.Task(id)
	})
}

// Skip gives a task up or, during a follow-up, only that. It lets those that depend on it run.
// Unfinished work stays where it is, and counts as the user's from then on. That of a follow-up is set aside first, if it can be.
func (h Handler) Skip(ctx context.Context, id task.ID) (*record.Task, error) {
	if cleared, err := h.clearFollowUp(ctx, id); err != nil {
		return nil, err
	} else if cleared {
		h.Seen = "" // The task was as it had been shown, and this request has changed it.
	}
	return h.ChangeTask(ctx, id, journal.TaskSkipped, "skipped by a person", func(tx *store.Tx, _ *record.Task) (*record.Task, error) {
		t, err := tx.Apply(id, task.Skip{})
		if err != nil {
			return nil, err
		}
		return t, h.Home.CloseLeftWork(tx, t, "the task was skipped; its work stays saved")
	})
}

// clearFollowUp takes the work of an unfinished follow-up off the user's branch, where it would pass for part of the result.
func (h Handler) clearFollowUp(ctx context.Context, id task.ID) (cleared bool, err error) {
	settings, err := h.BeginChange(ctx)
	if err != nil {
		return false, err
	}
	t, err := h.Home.Task(ctx, id)
	if err != nil || !t.FollowsUp() || !t.LiesInPlace() {
		return false, err
	}
	_, err = decision.Handler{Home: h.Home, Settings: settings, Seen: h.Seen}.SetAside(ctx, id)
	if fault.KindOf(err) == fault.Refused {
		return false, nil // The skip notes what stays.
	}
	return err == nil, err
}

// Remove deletes a task. Its commits, events and recovery refs stay.
func (h Handler) Remove(ctx context.Context, id task.ID) (*record.Task, error) {
	return h.ChangeTask(ctx, id, journal.TaskRemoved, "removed", func(tx *store.Tx, t *record.Task) (*record.Task, error) {
		dependents, err := tx.Dependents(id)
		switch {
		case err != nil:
			return nil, err
		case t.Work.Open && t.Place.Isolation.Merges():
			return nil, fault.Refused.Errorf("task %d has unfinished work on the branch %s; first give it up with: belay task skip %[1]d", id, t.Place.Branch)
		case t.Work.Open:
			return nil, fault.Refused.Errorf("task %d has unfinished work; "+
				"first move it away (belay task set-aside %[1]d) or accept it (belay task skip %[1]d)", id)
		case len(dependents) > 0:
			return nil, fault.Refused.Errorf("task %s depends on task %d; change that first with: belay task edit %d --depends-on IDS",
				task.Join(dependents, ", "), id, dependents[0])
		}
		if err := tx.RemoveTask(id); err != nil {
			return nil, err
		}
		t.Work.Carry = nil
		return t, h.Home.CloseLeftWork(tx, t, "the task was removed")
	})
}
