package decision

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// A command can be killed after it has changed the tree and before it has recorded
// that. The next command finds out from the work_saved event that came first.

// purpose is why a command changes the tree.
type purpose struct {
	text string
	// clears says that it takes a task's work out.
	clears bool
}

func whyClear(id task.ID) purpose { return purpose{fmt.Sprintf("clearing task %d", id), true} }
func whyAside(id task.ID) purpose { return purpose{fmt.Sprintf("setting task %d aside", id), true} }

// lastSaving returns the latest match among the events that saved a task's
// work since its last attempt began or it was set aside. Its Seq is 0 if there is none.
func (d Handler) lastSaving(ctx context.Context, id task.ID, match func(journal.Detail) bool) (journal.Event, error) {
	events, err := d.events(ctx, store.EventQuery{Task: id})
	for _, event := range slices.Backward(events) {
		if event.Type == journal.TaskStarted || event.Type == journal.TaskSetAside {
			break
		}
		if event.Type == journal.WorkSaved && match(event.Detail) {
			return event, err
		}
	}
	return journal.Event{}, err
}

func (d Handler) events(ctx context.Context, q store.EventQuery) ([]journal.Event, error) {
	q.Limit = math.MaxInt
	return store.Read(ctx, d.Home.Store, func(tx *store.Tx) ([]journal.Event, error) { return tx.Events(q) })
}

// refuseHalfCleared keeps recover from promising work that a killed command
// has taken out of the tree.
func (d Handler) refuseHalfCleared(ctx context.Context, q *record.Decision) error {
	began, err := d.lastSaving(ctx, q.TaskID, func(saved journal.Detail) bool { return saved.Clears })
	if err != nil || began.Seq == 0 {
		return err
	}
	since, err := d.events(ctx, store.EventQuery{After: began.Seq})
	putBack := func(e journal.Event) bool {
		return e.Type == journal.WorkRestored && (e.Detail.Ref == q.Ref || e.Detail.Ref == began.Detail.Ref)
	}
	if err != nil || slices.ContainsFunc(since, putBack) {
		return err
	}
	now, err := scan.Read(ctx, q.Repo, nil)
	if err != nil {
		return err
	}
	for _, known := range q.Known {
		if entry, _ := now.Find(known.Path); entry.Change != known.Change || !entry.File.Same(known.File) {
			return fault.Refused.Errorf("an earlier command stopped halfway through taking task %d's work out of the tree; "+
				"repeat that command, or put the work back first with: belay salvage restore %s --force", q.TaskID, q.Ref)
		}
	}
	return nil
}
