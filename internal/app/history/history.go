// Package history lists what can be undone, undoes and redoes it, and looks after the vaults. It needs no project.
package history

import (
	"context"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/seen"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/vault"
)

// Handler runs this package's commands for one actor, who is in Dir.
type Handler struct {
	Dir   string
	Actor access.Actor
	// Seen, if set, is the version of a dry run. An undo or a redo that would do anything else is refused.
	Seen seen.Version
}

// Entry is one run, or one turn of a conversation.
type Entry struct {
	// Run is 0 for a turn.
	Run   task.RunID `json:"run"`
	Kind  undo.Kind  `json:"kind"`
	Time  time.Time  `json:"time"`
	Title string     `json:"title"`
	Tasks []Task     `json:"tasks"`
	// Undone says that all of it is taken back.
	Undone bool `json:"undone"`
}

// Task is one task of a run.
type Task struct {
	ID     task.ID `json:"id"`
	Title  string  `json:"title"`
	Undone bool    `json:"undone"`
}

// here is a vault as it is seen from one directory.
type here struct {
	vault *vault.Vault
	// project is the one that the directory is in. Its root is "" if there is none.
	project statedir.Dir
	tree    text.Raw
	// all is the vault's history, and own the part that happened here.
	all, own undo.History
	undone   map[undo.SpanID]bool
}

func (h Handler) locate(ctx context.Context) (*here, error) {
	dir, err := statedir.At(h.Dir)
	if err != nil {
		return nil, err
	}
	at := &here{}
	if at.vault, err = vault.Near(ctx, dir.Root); err != nil {
		return nil, err
	}
	// A project further up may be another repository's.
	if project, err := statedir.Find(dir.Root); err == nil {
		if v, err := vault.Near(ctx, project.Root); err == nil && v.Dir() == at.vault.Dir() {
			at.project = project
		}
	}
	if repo, err := git.Open(ctx, dir.Root); err == nil && repo.CommonDir == at.vault.Source.CommonDir {
		at.tree = repo.WorktreeName()
	}
	return at, at.read()
}

func (at *here) read() (err error) {
	if at.all, err = undo.ReadHistory(at.vault); err != nil {
		return err
	}
	at.undone = at.all.Undone()
	at.own = at.all.Where(func(span *undo.Span) bool {
		if span.Project == "" || at.project.Root == "" {
			return span.Tree == at.tree
		}
		return span.Project == at.vault.Place(at.project.Root)
	})
	return nil
}

func (at *here) stands(span *undo.Span) bool { return !at.undone[span.ID] }

// List returns what has happened here, newest first.
func (h Handler) List(ctx context.Context) ([]Entry, error) {
	at, err := h.locate(ctx)
	if err != nil {
		return nil, err
	}
	entries := []Entry{}
	for _, run := range slices.Backward(at.own.Runs()) {
		entry := Entry{Run: run[0].Run, Kind: run[0].Kind, Time: run[0].Began.UTC(), Title: run[0].Title, Tasks: []Task{}}
		entry.Undone = !slices.ContainsFunc(run, at.stands)
		for _, id := range run.Tasks() {
			own := run.Where(func(span *undo.Span) bool { return span.Task == id })
			entry.Tasks = append(entry.Tasks, Task{id, own[0].Title, !slices.ContainsFunc(own, at.stands)})
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// Saved lists the snapshots of a repository that has no project. Without all, those are the recovery refs and the conversations'.
func (h Handler) Saved(ctx context.Context, all bool) ([]salvage.Saved, error) {
	at, err := h.locate(ctx)
	if err != nil {
		return nil, err
	}
	namespaces := []git.Ref{salvage.Recovered, salvage.Conversations}
	if all {
		namespaces = append(namespaces, salvage.Starts, salvage.Checkpoints, salvage.Results)
	}
	saved, err := salvage.List(ctx, at.vault.Repo, namespaces...)
	for i := range saved {
		saved[i].Dir, saved[i].TaskID = string(at.vault.Source.Top), nil
	}
	return saved, err
}
