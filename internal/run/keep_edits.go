package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// keepEdits finds what became of the user's own edits and stashes.
func (a *attempt) keepEdits(ctx context.Context, k *kept, start, end salvage.Snapshot) error {
	if start.Commit == "" || start.Clean || start.Digest == end.Digest && !a.result.Unsaved {
		return nil
	}
	before, err := salvage.Read(ctx, start.Repo, start.Commit)
	if err != nil {
		return err
	}
	now, err := a.stateOf(ctx, start.Repo)
	if err != nil {
		return err
	}
	notTheUsers := a.notTheUsers(before, now)
	fate, err := salvage.Trace(ctx, before, now, notTheUsers)
	if err != nil {
		return err
	}
	if a.result.Carry != nil {
		for _, path := range slices.Concat(fate.Committed, text.Convert[text.Raw](a.result.Carry.Paths)) {
			if _, wasDirty := before.Find(path); wasDirty && !notTheUsers[path] {
				k.origins[path] = start.Commit
			}
		}
	}
	if len(fate.Committed) > 0 {
		a.note("the agent committed your own uncommitted edits to " + text.Names(fate.Committed))
	}
	how := "reverted, deleted, stashed or overwritten"
	if givenUp := a.result.Reason.Status() == task.Failed || a.lastStraw(); givenUp && a.place.Isolation == task.OwnBranch && len(fate.Committed) > 0 {
		// They leave the tree with the task's branch.
		how, fate.Lost = "lost, or committed on the unmerged branch "+a.place.Branch, slices.Sorted(slices.Values(append(fate.Lost, fate.Committed...)))
	}
	dropped := slices.DeleteFunc(before.Loose, func(stash git.OID) bool {
		return slices.Contains(salvage.AllStashes(now), stash) || slices.Contains(a.task.Work.Carry.Commits(), stash) ||
			a.row.Baseline != nil && !slices.Contains(salvage.AllStashes(a.row.Baseline.Scan()), stash)
	})
	if len(fate.Lost)+len(dropped) == 0 {
		return nil
	}
	// Without a recovery ref the loss is still told: the starting ref has the edits too.
	recovered, err := a.keepOnRef(ctx, k, start)
	if err == nil {
		start = recovered
	}
	for _, stash := range dropped {
		a.note(fmt.Sprintf("one of your stashes is gone; get it back with: git stash store %s", stash))
	}
	if len(fate.Lost) > 0 {
		lost := "your own uncommitted edits to " + text.Names(fate.Lost) + " were " + how
		a.note(lost + "; they are saved at " + string(start.Ref))
		k.decisions = append(k.decisions, &record.Decision{
			TaskID: a.task.ID, Kind: task.LostEdits, Ref: start.Ref, Question: fmt.Sprintf("During task %d, %s. Put them back?", a.task.ID, lost),
			Subject: record.Subject{Repo: start.Repo, Commit: start.Commit, Paths: fate.Lost, Known: entriesAt(now, fate.Lost)},
		})
	}
	return err
}

// notTheUsers is the paths of earlier attempts, belay's log and the check command's output.
// A tracked file that the check changed is the user's once the agent touches it.
func (a *attempt) notTheUsers(start salvage.Manifest, now *scan.State) map[text.Raw]bool {
	paths := a.carried()
	if a.row.Baseline == nil {
		return paths
	}
	for i := 0; a.fresh && i < len(start.Items); i++ {
		paths[start.Items[i].Path] = true // What a new worktree starts with is its set-up's.
	}
	for _, path := range a.row.Baseline.Logs() {
		paths[text.Raw(path)] = true
	}
	for _, path := range text.Convert[text.Raw](a.row.Baseline.Excused()) {
		item, _ := start.Find(path)
		_, dirty := now.Find(path)
		if item.Code == "??" || dirty && (a.result.Carry == nil || !slices.Contains(a.result.Carry.Paths, string(path))) {
			paths[path] = true
		}
	}
	return paths
}

// keepReverted saves what a hand-back led the agent to revert. The user may
// have made those changes during the turn.
func (a *attempt) keepReverted(ctx context.Context, k *kept) error {
	for _, earlier := range a.handedBack {
		if earlier.Carry == nil || a.result.Report == nil || earlier.Unsaved || len(earlier.Carry.Paths) == 0 {
			continue
		}
		snapshot := earlier.Saved[0]
		before, err := salvage.Read(ctx, a.repo, snapshot.Commit)
		if err != nil {
			return err
		}
		now, err := a.stateOf(ctx, a.repo)
		if err != nil {
			return err
		}
		fate, err := salvage.Trace(ctx, before, now, nil)
		if err != nil {
			return err
		}
		reverted := slices.DeleteFunc(fate.Lost, func(path text.Raw) bool {
			_, blamed := slices.BinarySearch(earlier.Carry.Paths, string(path))
			return !blamed
		})
		if len(reverted) == 0 {
			continue
		}
		if snapshot, err = a.keepOnRef(ctx, k, snapshot); err != nil {
			return err
		}
		a.note(fmt.Sprintf("after a hand-back the agent reverted or rewrote %s; the earlier version is saved at %s", text.Names(reverted), snapshot.Ref))
	}
	return nil
}
