package tasks

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Disowned is the uncommitted paths that count as the user's again, from the project's directory.
type Disowned struct {
	Task  *record.Task `json:"task"`
	Paths []text.Raw   `json:"paths"`
}

// Disown stops blaming a task for uncommitted files or directories, named from the project's
// directory. No file is touched.
func (h Handler) Disown(ctx context.Context, id task.ID, names []string) (d Disowned, err error) {
	repo, err := h.Home.Dir.Repo(ctx)
	if err != nil {
		return d, err
	} else if repo == nil {
		return d, fault.Usage.Errorf("this directory is not a git repository, so no task is blamed for anything")
	}
	prefix, err := repo.Prefix(h.Home.Dir.Root)
	if err != nil {
		return d, err
	}
	operation, err := repo.Operation(ctx)
	if err != nil {
		return d, err
	}
	const message = "a person has claimed uncommitted changes as their own"
	d.Task, err = h.ChangeTask(ctx, id, journal.TaskDisowned, message, func(tx *store.Tx, t *record.Task) (*record.Task, error) {
		if t.Place.Isolation == task.OwnWorktree {
			return nil, fault.Refused.Errorf("task %d works in a worktree of its own, and is blamed for none of your files", id)
		}
		paths, err := h.claimed(t, prefix, names)
		if err != nil {
			return nil, err
		}
		d.Paths = within(prefix, paths)
		t, err = tx.ChangeTask(id, func(t *record.Task) {
			disown(&t.Work, paths, operation)
			t.Note("you said that the changes to " + text.Names(d.Paths) + " are yours")
		})
		if err != nil {
			return nil, err
		}
		// An answer to the task's decision would clear the user's files.
		return t, h.Home.CloseLeftWork(tx, t, "some of the changes are a person's")
	})
	return d, err
}

// Blamed lists the uncommitted paths that count as a task's and that a person may claim, from the project's directory.
func (h Handler) Blamed(ctx context.Context, t *record.Task) ([]text.Raw, error) {
	if !t.CanBeDisowned() {
		return nil, nil
	}
	repo, err := h.Home.Dir.Checkout(ctx)
	if err != nil {
		return nil, err
	}
	prefix, err := repo.Prefix(h.Home.Dir.Root)
	return within(prefix, t.Work.Paths()), err
}

// claimed lists, in order, the task's paths that names stand for.
func (h Handler) claimed(t *record.Task, prefix string, names []string) (paths []text.Raw, err error) {
	blamed := t.Work.Paths()
	shown := text.Names(within(prefix, blamed))
	switch {
	case !t.Work.Open || len(blamed) == 0:
		return nil, fault.Refused.Errorf("task %d is blamed for no uncommitted change", t.ID)
	case len(names) == 0:
		return nil, fault.Usage.Errorf("task %d is blamed for %s; name those that are yours: belay task disown %[1]d PATH", t.ID, shown)
	}
	for _, name := range names {
		relative, before := name, len(paths)
		if filepath.IsAbs(name) {
			if relative, err = filepath.Rel(h.Home.Dir.Root, name); err != nil {
				return nil, err
			}
		}
		at := filepath.Join(prefix, relative)
		for _, path := range blamed {
			if name != "" && (at == "." || strings.HasPrefix(string(path)+"/", at+"/")) {
				paths = append(paths, path)
			}
		}
		if len(paths) == before {
			return nil, fault.Usage.Errorf("task %d is not blamed for %q, but for %s; name paths from the project's directory", t.ID, name, shown)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// within names paths of the repository from the directory prefix.
func within(prefix string, paths []text.Raw) (names []text.Raw) {
	for _, path := range paths {
		names = append(names, text.Raw(git.FromPrefix(prefix, string(path))))
	}
	return names
}

func disown(w *record.Work, paths []text.Raw, unfinished git.Operation) {
	theirs := func(path text.Raw) bool { _, found := slices.BinarySearch(paths, path); return found }
	w.Carry.Paths = text.Convert[string](slices.DeleteFunc(w.Paths(), theirs))
	w.Unattributed = slices.DeleteFunc(slices.Clone(w.Unattributed), theirs)
	maps.DeleteFunc(w.Origins, func(path text.Raw, _ git.OID) bool { return theirs(path) })
	if len(w.Carry.Paths) == 0 && unfinished == "" {
		w.ClearLeft()
	}
}
