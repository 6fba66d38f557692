package decision

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// Ways lists the commands for a decision on left work, less the answers that would be refused now.
func (d Desk) Ways(ctx context.Context, q *record.Decision) ([]task.Way, error) {
	t, err := d.Task(ctx, q.TaskID)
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
		return q.Ways(), err
	}
	return slices.DeleteFunc(q.Ways(), func(way task.Way) bool {
		return strings.HasSuffix(way.Command, string(task.Retry)) || strings.HasSuffix(way.Command, string(task.Discard))
	}), nil
}

// CanSetAside reports whether nothing in the tree stands in the way of SetAside.
func (d Desk) CanSetAside(ctx context.Context, id task.ID) (bool, error) {
	_, err := d.prepareAside(ctx, id)
	if fault.KindOf(err) == fault.Refused {
		return false, nil
	}
	return err == nil, err
}
