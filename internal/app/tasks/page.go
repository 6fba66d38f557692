package tasks

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Listed is a task with what has become of its work since.
type Listed struct {
	*record.Task
	// Reproduced is the latest verdict on the result that the task has now.
	Reproduced record.Likeness `json:"reproduced"`
	// Escaped says that a remote has a commit of the task, although its review has not approved it.
	Escaped bool `json:"published_unapproved"`
}

// Page returns the tasks that q selects.
func (h Handler) Page(ctx context.Context, q store.TaskQuery) ([]Listed, error) {
	tasks, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.TaskPage(q) })
	if err != nil {
		return nil, err
	}
	return h.Complete(ctx, tasks...)
}

// Count counts the tasks of each status that a search finds.
func (h Handler) Count(ctx context.Context, search string) (map[task.Status]int, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) (map[task.Status]int, error) { return tx.CountMatching(search) })
}

// Complete adds to tasks what has become of their work.
func (h Handler) Complete(ctx context.Context, tasks ...*record.Task) ([]Listed, error) {
	listed := make([]Listed, len(tasks))
	err := h.Home.Store.View(ctx, func(tx *store.Tx) (err error) {
		for i, t := range tasks {
			listed[i].Task = t
			if listed[i].Reproduced, err = tx.LastVerdict(t); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || !slices.ContainsFunc(tasks, isUnapproved) {
		return listed, err
	}
	repo, err := h.Home.Dir.Repo(ctx)
	if err != nil || repo == nil {
		return listed, nil //nolint:nilerr // The tasks can be listed while their repository is broken, and the status says that it is.
	}
	for i, t := range tasks {
		if listed[i].Escaped, err = escaped(ctx, repo, t); err != nil {
			return nil, err
		}
	}
	return listed, nil
}

func isUnapproved(t *record.Task) bool {
	return t.Review != nil && !t.Review.Verdict.Approves() && t.Work.Commits > 0
}

func escaped(ctx context.Context, repo *git.Repo, t *record.Task) (bool, error) {
	if !isUnapproved(t) {
		return false, nil
	}
	own := git.Range{Tips: []git.OID{t.Work.Head}, Not: []git.OID{t.Work.Base, t.Place.Seen, t.Place.Remote}}
	all, err := repo.Commits(ctx, own)
	if err != nil {
		return false, err
	}
	own.NotRemotes = true
	local, err := repo.Commits(ctx, own)
	return slices.ContainsFunc(all, func(c git.Commit) bool { return t.Work.Owns(c.OID) && !slices.Contains(local, c) }), err
}
