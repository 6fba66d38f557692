package status

import (
	"context"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// LatestEvents returns events newest first, of one task or, with 0, of all.
func (h Handler) LatestEvents(ctx context.Context, id task.ID, before int64, limit int) ([]journal.Event, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]journal.Event, error) { return tx.LatestEvents(id, before, limit) })
}

// LatestAttempts returns attempts newest first, of one task or, with 0, of all.
func (h Handler) LatestAttempts(ctx context.Context, id task.ID, limit int) ([]store.Span, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]store.Span, error) { return tx.LatestSpans(id, limit) })
}

// LatestSpend returns what each of the newest tasks has used.
func (h Handler) LatestSpend(ctx context.Context, limit int) ([]store.TaskSpend, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]store.TaskSpend, error) { return tx.LatestSpend(limit) })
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
