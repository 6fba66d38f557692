package decision

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// ownsOperation reports whether the tree is in the merge or rebase that a task
// left: it is of that kind, and remembers only commits that the task's snapshot has.
func ownsOperation(ctx context.Context, now *scan.State, work record.Work, saved salvage.Manifest) (bool, error) {
	if !work.LeftUnfinished(now.Operation) {
		return false, nil
	}
	remembered, err := now.Repo.OperationCommits(ctx)
	if err != nil {
		return false, err
	}
	commits, err := now.Repo.Commits(ctx, git.Range{Tips: remembered, Not: append([]git.OID{work.Head, saved.Head}, saved.Loose...), Limit: 1})
	return err == nil && len(commits) == 0, err
}

// othersOperation is the refusal to end a person's merge or rebase as if it were the task's.
func othersOperation(now *scan.State, t *record.Task) error {
	return fault.Refused.Errorf("nothing was changed: a %s is under way that task %d did not leave; finish or end it first", now.Operation, t.ID)
}

// beforeOperation reports whether ending the rebase or bisect that a task left puts HEAD back at tip.
func beforeOperation(work record.Work, saved salvage.Manifest, tip git.OID) bool {
	return (work.LeftUnfinished("rebase") || work.LeftUnfinished("bisect")) && slices.Contains(saved.Loose, tip)
}

// abortOperation ends the task's unfinished operation.
func abortOperation(ctx context.Context, c change, now *scan.State, own []text.Raw) (*scan.State, error) {
	if err := refuseUndoingEdits(now, own); err != nil {
		return nil, err
	}
	return c.GiveUp(ctx)
}

// refuseUndoingEdits refuses if ending the tree's operation would reset edits other than own.
func refuseUndoingEdits(now *scan.State, own []text.Raw) error {
	isOwn := map[text.Raw]bool{}
	for _, path := range own {
		isOwn[path] = true
	}
	for _, entry := range now.Entries {
		if now.Operation.Resets() && entry.Code != "??" && !isOwn[entry.Path] {
			return fault.Refused.Errorf("ending the task's unfinished %s would undo your edit to %s; end the %[1]s yourself first",
				now.Operation, text.Path(string(entry.Path)))
		}
	}
	return nil
}
