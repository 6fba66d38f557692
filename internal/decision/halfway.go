package decision

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// A command can be killed after it has changed the tree and before it has
// recorded that. What it saved first is in the journal, and tells the next one.

func whyClear(id task.ID) string { return fmt.Sprintf("clearing task %d", id) }
func whyAside(id task.ID) string { return fmt.Sprintf("setting task %d aside", id) }

// lastSaving returns the latest match among the events that saved a task's
// work since its last attempt began or it was set aside. Its Seq is 0 if there is none.
func (d Desk) lastSaving(ctx context.Context, id task.ID, match func(task.Detail) bool) (task.Event, error) {
	events, err := d.events(ctx, store.EventQuery{Task: id})
	for _, event := range slices.Backward(events) {
		if event.Type == task.TaskStarted || event.Type == task.TaskSetAside {
			break
		}
		if event.Type == task.WorkSaved && match(event.Detail) {
			return event, err
		}
	}
	return task.Event{}, err
}

func (d Desk) events(ctx context.Context, q store.EventQuery) ([]task.Event, error) {
	q.Limit = math.MaxInt
	return store.Read(ctx, d.Store, func(tx *store.Tx) ([]task.Event, error) { return tx.Events(q) })
}

// refuseHalfCleared keeps recover from promising work that a killed command
// has taken out of the tree.
func (d Desk) refuseHalfCleared(ctx context.Context, q *task.Decision) error {
	began, err := d.lastSaving(ctx, q.TaskID, func(saved task.Detail) bool {
		return strings.HasSuffix(saved.Message, whyClear(q.TaskID)) || strings.HasSuffix(saved.Message, whyAside(q.TaskID))
	})
	if err != nil || began.Seq == 0 {
		return err
	}
	since, err := d.events(ctx, store.EventQuery{After: began.Seq})
	if err != nil || slices.ContainsFunc(since, func(e task.Event) bool { return e.Type == task.WorkRestored }) {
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

// HalfAside reports whether a command was cut off after it had made the branch
// that t is set aside on. Any part of t's work may have left the tree by then,
// so the only way on is to finish.
func (d Desk) HalfAside(ctx context.Context, t *task.Task) (bool, error) {
	if !t.Work.Open {
		return false, nil
	}
	branch, err := d.asideBranch(ctx, t.ID)
	return branch != "", err
}

// RefuseHalfAside keeps anything from building on what is left of such a task.
func (d Desk) RefuseHalfAside(ctx context.Context, t *task.Task) error {
	half, err := d.HalfAside(ctx, t)
	if half {
		return fault.Refused.Errorf("setting task %d aside was cut off; finish it with: belay task set-aside %[1]d", t.ID)
	}
	return err
}

// asideBranch returns the branch that a killed set-aside made, or "".
func (d Desk) asideBranch(ctx context.Context, id task.ID) (string, error) {
	const branches = "refs/heads/"
	made, err := d.lastSaving(ctx, id, func(saved task.Detail) bool { return saved.Ref.Under(branches) })
	if err != nil || made.Seq == 0 {
		return "", err
	}
	repo, err := d.Dir.Repo(ctx)
	if err != nil || repo == nil {
		return "", err
	}
	if tip, err := repo.Resolve(ctx, string(made.Detail.Ref)); err != nil || tip == "" {
		return "", err
	}
	return strings.TrimPrefix(string(made.Detail.Ref), branches), nil
}
