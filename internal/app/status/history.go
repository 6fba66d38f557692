package status

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// EventPage returns the events that q selects.
func (h Handler) EventPage(ctx context.Context, q store.EventSearch) ([]journal.Event, error) {
	if q.Topic != "" && q.Topic.Types() == nil {
		return nil, fault.Usage.Errorf("%q is no topic; use one of %v", q.Topic, journal.Topics())
	}
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]journal.Event, error) { return tx.EventPage(q) })
}

// CountEvents counts the events that match q, on all pages. With a filter, the count goes no higher than the argument most.
func (h Handler) CountEvents(ctx context.Context, q store.EventSearch, most int) (int, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) (int, error) { return tx.CountEvents(q, most) })
}

// LatestAttempts returns attempts newest first, of one task or, with 0, of all.
func (h Handler) LatestAttempts(ctx context.Context, id task.ID, limit int) ([]store.Span, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]store.Span, error) { return tx.LatestSpans(id, limit) })
}

// Run is a run in short, with the tasks of its latest attempts as they stand now.
type Run struct {
	store.RunGlance
	Tasks []RunTask `json:"tasks"`
}

// RunTask is one task of a run, with what the run has used for it.
type RunTask struct {
	*record.Task
	Usage agent.Usage `json:"usage"`
	// Why says why it deserves a look, if it is done and does.
	Why []record.Doubt `json:"why"`
}

// Run returns one run, with up to limit of its attempts.
// An id of 0 means the latest run that worked on a task. The result is nil if there is no such run.
func (h Handler) Run(ctx context.Context, id task.RunID, limit int) (*Run, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) (_ *Run, err error) {
		if id == 0 {
			if id, err = tx.LastWorked(); id == 0 || err != nil {
				return nil, err
			}
		}
		run := &Run{Tasks: []RunTask{}}
		if run.RunGlance, err = tx.Glance(id, limit); err != nil {
			return nil, err
		}
		listed := map[task.ID]bool{}
		for _, span := range slices.Backward(run.Attempts) {
			if span.Title == "" || listed[span.TaskID] {
				continue
			}
			listed[span.TaskID] = true
			t, err := tx.Task(span.TaskID)
			usage, usageErr := tx.SpentOn(id, span.TaskID)
			if err = errors.Join(err, usageErr); err != nil {
				return nil, err
			}
			run.Tasks = append(run.Tasks, RunTask{t, usage, append([]record.Doubt{}, t.Doubts()...)})
		}
		return run, nil
	})
}

// CanPush reports whether the repository has a remote.
func (h Handler) CanPush(ctx context.Context) (bool, error) {
	repo, err := h.Home.Dir.Repo(ctx)
	if err != nil || repo == nil {
		return false, err
	}
	settings, err := repo.Config(ctx)
	return len(settings.Subsections("remote")) > 0, err
}

// Spent sums the whole ledger.
func (h Handler) Spent(ctx context.Context) (agent.Usage, error) {
	return store.Read(ctx, h.Home.Store, (*store.Tx).Spent)
}

// InRepository reports whether the project is in a git repository.
func (h Handler) InRepository(ctx context.Context) (bool, error) {
	repo, err := h.Home.Dir.Repo(ctx)
	return repo != nil, err
}

// Events returns the oldest events that q selects.
func (h Handler) Events(ctx context.Context, q store.EventQuery) ([]journal.Event, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]journal.Event, error) { return tx.Events(q) })
}

// EachEvent passes the journal to fn, for one task or, with 0, for all. With
// follow it goes on with new events until ctx ends.
func (h Handler) EachEvent(ctx context.Context, id task.ID, follow bool, fn func(journal.Event) error) error {
	const page, poll = 1000, 200 * time.Millisecond
	for q := (store.EventQuery{Task: id, Limit: page}); ctx.Err() == nil; {
		events, err := h.Events(ctx, q)
		if err == nil && q.After == 0 && len(events) == 0 && id != 0 {
			_, err = h.Home.Task(ctx, id)
		}
		if err != nil {
			return err
		}
		for _, event := range events {
			if err := fn(event); err != nil {
				return err
			}
			q.After = event.Seq
		}
		if len(events) < page {
			if !follow {
				return nil
			}
			select {
			case <-ctx.Done():
			case <-time.After(poll):
			}
		}
	}
	return nil
}

// Cost is the ledger, summed by task, role, provider and model.
type Cost struct {
	Entries []store.Spend `json:"entries"`
	Total   agent.Usage   `json:"total"`
}

// Cost reads the ledger of one task or, with 0, of all.
func (h Handler) Cost(ctx context.Context, id task.ID) (cost Cost, err error) {
	cost.Entries, err = store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]store.Spend, error) { return tx.Ledger(id) })
	for _, entry := range cost.Entries {
		cost.Total = cost.Total.Plus(entry.Usage)
	}
	return cost, err
}
