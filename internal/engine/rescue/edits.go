package rescue

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// keepEdits finds what became of the user's own edits, and asks about those that are gone.
func (r *Rescued) keepEdits(ctx context.Context, start, end salvage.Snapshot) error {
	a := r.a
	if start.Commit == "" || start.Clean || start.Digest == end.Digest && !a.Result.Unsaved {
		return nil
	}
	now, err := a.Scan(ctx, start.Repo)
	if carry := a.Result.Carry; err != nil || start.Untouched(now) && (carry == nil || len(carry.Paths) == 0) {
		return err
	}
	before, err := salvage.Read(ctx, start.Repo, start.Commit)
	if err != nil {
		return err
	}
	others := a.NotTheUsers(before, now)
	edits, err := salvage.Trace(ctx, before, now, others)
	if err != nil {
		return err
	}
	if a.Result.Carry != nil {
		for _, path := range slices.Concat(edits.Committed, text.Convert[text.Raw](a.Result.Carry.Paths)) {
			if _, wasDirty := before.Find(path); wasDirty && !others[path] {
				r.Origins[path] = start.Commit
			}
		}
	}
	lost, how := edits.Lost, "reverted, deleted, stashed or overwritten"
	if len(edits.Committed) > 0 {
		a.Note("the agent committed your own uncommitted edits to " + text.Names(edits.Committed))
		// In the user's directory, they leave the tree with the branch of a task that is given up.
		if givenUp := r.end.Status.NeedsPerson() || r.exhausted; givenUp && a.Place.Branch != "" && a.Place.Worktree == "" {
			lost, how = slices.Concat(lost, edits.Committed), "lost, or committed on the unmerged branch "+a.Place.Branch
			slices.Sort(lost)
		}
	}
	if len(lost) == 0 {
		return nil
	}
	// Without a recovery ref the loss is still told, since the starting ref has the edits too.
	recovered, err := r.keep(ctx, start)
	if err == nil {
		start = recovered
	}
	what := fmt.Sprintf("your own uncommitted edits to %s were %s", text.Names(lost), how)
	a.Notef("%s; they are saved at %s", what, start.Ref)
	r.decisions = append(r.decisions, &record.Decision{
		TaskID: a.Task.ID, Kind: task.LostEdits, Ref: start.Ref, Question: fmt.Sprintf("During task %d, %s. Put them back?", a.Task.ID, what),
		Subject: record.Subject{Repo: start.Repo, Commit: start.Commit, Paths: lost, Known: entriesAt(now, lost)},
	})
	return err
}

// keepReverted saves what a hand-back led the agent to revert. The user may have made those changes during the turn.
func (r *Rescued) keepReverted(ctx context.Context, earlier work.Result) error {
	a := r.a
	if earlier.Carry == nil || a.Result.Report == nil || earlier.Unsaved || len(earlier.Carry.Paths) == 0 {
		return nil
	}
	before, err := salvage.Read(ctx, a.Repo, earlier.Saved[0].Commit)
	if err != nil {
		return err
	}
	now, err := a.Scan(ctx, a.Repo)
	if err != nil {
		return err
	}
	edits, err := salvage.Trace(ctx, before, now, nil)
	reverted := slices.DeleteFunc(edits.Lost, func(path text.Raw) bool {
		_, blamed := slices.BinarySearch(earlier.Carry.Paths, string(path))
		return !blamed
	})
	if err != nil || len(reverted) == 0 {
		return err
	}
	saved, err := r.keep(ctx, earlier.Saved[0])
	if err == nil {
		a.Notef("after a hand-back the agent reverted or rewrote %s; the earlier version is saved at %s", text.Names(reverted), saved.Ref)
	}
	return err
}
