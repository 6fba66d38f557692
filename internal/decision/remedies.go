package decision

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// Remedies lists what a person can do about a decision on left work, without the answers that would be refused now.
func (d Handler) Remedies(ctx context.Context, q *record.Decision) ([]task.Remedy, error) {
	t, err := d.Home.Task(ctx, q.TaskID)
	if err != nil {
		return nil, err
	}
	if branch, err := d.asideBranch(ctx, t); branch != "" || err != nil {
		return nil, err
	}
	if !worktreeGone(t, q) {
		_, _, _, err = prepareClear(ctx, t, q)
	}
	if fault.KindOf(err) != fault.Refused {
		return q.Remedies(), err
	}
	return slices.DeleteFunc(q.Remedies(), func(r task.Remedy) bool {
		return r.Action == task.RetryDecision || r.Action == task.DiscardDecision
	}), nil
}

// CanSetAside reports whether nothing in the tree stands in the way of SetAside.
func (d Handler) CanSetAside(ctx context.Context, id task.ID) (bool, error) {
	_, err := d.prepareAside(ctx, id)
	if fault.KindOf(err) == fault.Refused {
		return false, nil
	}
	return err == nil, err
}
