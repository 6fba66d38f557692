package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
)

// checkAndAdvance moves the target from base to merged, unless the check fails there.
func (m *merge) checkAndAdvance(ctx context.Context, base, merged git.OID) (*work.CheckFailure, error) {
	brought, err := m.brings(ctx, base, merged)
	if err != nil {
		return nil, err
	}
	m.a.Place.Seen = base
	if failure, err := m.checkMerged(ctx, merged); failure != nil || err != nil {
		return failure, err
	}
	return nil, m.advance(ctx, base, merged, brought)
}

// checkMerged runs the check on the merge. It moves the task's own branch there, so that an agent who has to fix it finds it checked out.
func (m *merge) checkMerged(ctx context.Context, merged git.OID) (*work.CheckFailure, error) {
	a := m.a
	if a.Settings.Check != "" && merged != a.State().Progress.Passed[task.Check] {
		if err := m.checkOut(ctx, merged, task.Merge{Commit: merged}); err != nil {
			return nil, err
		}
		if failure, err := m.check(ctx, task.Merging); failure != nil || err != nil {
			return failure, err
		}
	}
	return nil, a.Apply(task.Pass{Step: task.Check, Commit: m.approved()})
}

// checkOut moves the task's branch to a merge, which event makes the candidate.
// The record comes first: a kill in between then costs a review, and not the delivery.
func (m *merge) checkOut(ctx context.Context, merged git.OID, event task.Event) error {
	a := m.a
	before, approved := a.Head(), m.approved()
	branch, err := a.Repo.Branch(ctx)
	if err != nil {
		return err
	}
	if branch != a.Result.Report.Branch || branch == a.Place.Target {
		return errors.New("the task's branch is no longer checked out")
	}
	// A merge that is checked out and has not passed the check may be where a run was killed.
	if checked := a.State().Progress.Passed[task.Check]; checked != "" && checked != before && slices.Contains(a.Place.Made, before) {
		if err := m.refresh(ctx, checked, before); err != nil {
			return err
		}
	}
	if err := m.moveCandidate(event); err != nil {
		return err
	}
	if err = a.Save(ctx); err == nil {
		crash.At(crash.CheckoutRecorded)
		err = a.Repo.FastForward(context.WithoutCancel(ctx), branch, merged)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("the merge could not be checked out: %w", err), m.moveCandidate(task.Merge{Commit: approved}))
	}
	crash.At(crash.MergeCheckedOut)
	return m.refresh(ctx, before, merged)
}

// moveCandidate applies an event that replaces the candidate, and has the reviewed tip follow.
func (m *merge) moveCandidate(event task.Event) error {
	from := m.approved()
	if err := m.a.Apply(event); err != nil {
		return err
	}
	// The first tip is the workspace's own. A held push keeps the id that was reviewed.
	if tips := m.a.Gate.Tips; len(tips) > 0 && tips[0].OID == from {
		tips[0].OID = m.approved()
	}
	return nil
}

// refresh brings the workspace's submodules and dependencies up to a merge.
func (m *merge) refresh(ctx context.Context, from, to git.OID) error {
	a := m.a
	deltas, err := a.Repo.Deltas(ctx, from, to)
	if err != nil {
		return err
	}
	a.Note(mergequeue.Follow(ctx, a.Run.Checkout, a.Repo, deltas)...)
	if err := a.Inspect(ctx); err != nil {
		return err
	}
	return m.ws.Refresh(ctx, deltas)
}
