package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// kept is what the end of an attempt put on recovery refs, and asks about.
type kept struct {
	refs []salvage.Snapshot
	// work is the ref with the task's own unfinished work.
	work      git.Ref
	origins   map[text.Raw]git.OID
	decisions []*task.Decision
}

// keep gives every snapshot that still matters a lasting ref. A failure is
// noted: the outcome must be recorded all the same, and the door refuses to
// clear what is not saved.
func (a *attempt) keep(ctx context.Context, status task.Status) kept {
	k := kept{origins: map[text.Raw]git.OID{}}
	for _, end := range a.result.Saved {
		start, _ := work.SnapshotOf(a.row.Starts, end.Repo)
		if len(end.Missing) > 0 && !slices.Equal(end.Missing, start.Missing) {
			a.note("INCOMPLETE: the snapshot could not save " + salvage.DescribeGaps(end.Missing))
		}
		if err := errors.Join(a.keepWork(ctx, &k, status, start, end), a.keepEdits(ctx, &k, start, end)); err != nil {
			a.note("saving the work failed: " + err.Error())
		}
	}
	if err := a.keepReverted(ctx, &k); err != nil {
		a.note("saving reverted changes failed: " + err.Error())
	}
	return k
}

func (a *attempt) recover(ctx context.Context, k *kept, s salvage.Snapshot) (salvage.Snapshot, error) {
	s, err := salvage.Recover(ctx, s, salvage.Scope{Run: a.row.Run, Task: a.task.ID})
	if s.Ref != "" && !slices.ContainsFunc(k.refs, func(other salvage.Snapshot) bool { return other.Ref == s.Ref }) {
		k.refs = append(k.refs, s)
	}
	return s, err
}

// keepWork saves the task's own work, and asks about it where the run will not go on with it.
func (a *attempt) keepWork(ctx context.Context, k *kept, status task.Status, start, end salvage.Snapshot) (err error) {
	report := a.result.Report
	if status.Finished() {
		_, err := salvage.Keep(ctx, end, salvage.Results+git.Ref(a.row.Key()))
		return err
	}
	if report != nil && !report.Changed() || report == nil && end.Digest == start.Digest {
		return nil
	}
	if !a.result.Unsaved {
		end, err = a.recover(ctx, k, end)
		k.work = end.Ref
	}
	died := slices.Contains([]task.Reason{task.AgentExited, task.TimedOut, task.AgentFailed}, a.result.Reason)
	if report == nil || report.UncommittedCount == 0 && report.Operation == "" || !died && !a.lastStraw() {
		return err
	}
	how := map[task.Reason]string{task.AgentExited: "exited", task.TimedOut: "timed out", task.AgentFailed: "gave up"}[a.result.Reason]
	if !died {
		how = "keeps ending its turn"
	}
	a.leftWork = &task.Decision{
		TaskID: a.task.ID, Kind: task.LeftWork, Ref: k.work,
		Question: fmt.Sprintf("The agent %s with %s. Recover, retry or discard?", how, report.Summary()),
		Subject: task.Subject{
			Repo: a.repo, Paths: text.Convert[text.Raw](a.result.Carry.Paths), Unsure: a.stillUnsure(),
			Operation: git.Operation(report.Operation),
		},
	}
	if k.work != "" {
		if a.leftWork.Commit = end.Commit; len(end.Missing) == 0 {
			a.leftWork.Digest = end.Digest
		}
	}
	now, scanErr := a.stateOf(ctx, a.repo)
	a.leftWork.Known = entriesAt(now, a.leftWork.Paths)
	k.decisions = append(k.decisions, a.leftWork)
	return errors.Join(err, scanErr)
}

// stateOf is the tree as the last turn left it.
func (a *attempt) stateOf(ctx context.Context, repo *git.Repo) (*scan.State, error) {
	if a.result.Report != nil {
		if state, _ := a.result.Report.Scan(); state != nil {
			return state, nil
		}
	}
	return scan.Read(ctx, repo, nil)
}

func entriesAt(state *scan.State, paths []text.Raw) (entries []scan.Entry) {
	for i := 0; state != nil && i < len(paths); i++ {
		if entry, dirty := state.Find(paths[i]); dirty {
			entry.Nested = nil
			entries = append(entries, entry)
		}
	}
	return entries
}

// keepEdits finds what became of the user's own edits and stashes.
func (a *attempt) keepEdits(ctx context.Context, k *kept, start, end salvage.Snapshot) error {
	if start.Commit == "" || start.Digest == end.Digest || start.Clean {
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
	notTheUsers := a.carried()
	if a.row.Baseline != nil {
		for _, path := range a.row.Baseline.Excused() {
			notTheUsers[text.Raw(path)] = true
		}
	}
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
		a.note("the agent committed your own uncommitted edits to " + describe(fate.Committed))
	}
	dropped := slices.DeleteFunc(before.Loose, func(stash git.OID) bool {
		return slices.Contains(salvage.AllStashes(now), stash) || slices.Contains(a.task.Work.Carry.Commits(), stash) ||
			a.row.Baseline != nil && !slices.Contains(salvage.AllStashes(a.row.Baseline.Scan()), stash)
	})
	if len(fate.Lost)+len(dropped) == 0 {
		return nil
	}
	if start, err = a.recover(ctx, k, start); err != nil {
		return err
	}
	for _, stash := range dropped {
		a.note(fmt.Sprintf("one of your stashes is gone; get it back with: git stash store %s", stash))
	}
	if len(fate.Lost) > 0 {
		lost := "your own uncommitted edits to " + describe(fate.Lost) + " were reverted, deleted, stashed or overwritten"
		a.note(lost + "; they are saved at " + string(start.Ref))
		k.decisions = append(k.decisions, &task.Decision{
			TaskID: a.task.ID, Kind: task.LostEdits, Ref: start.Ref, Question: fmt.Sprintf("During task %d, %s. Put them back?", a.task.ID, lost),
			Subject: task.Subject{Repo: start.Repo, Commit: start.Commit, Paths: fate.Lost, Known: entriesAt(now, fate.Lost)},
		})
	}
	return nil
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
		if snapshot, err = a.recover(ctx, k, snapshot); err != nil {
			return err
		}
		a.note(fmt.Sprintf("after a hand-back the agent reverted or rewrote %s; the earlier version is saved at %s", describe(reverted), snapshot.Ref))
	}
	return nil
}

func describe(paths []text.Raw) string { return text.Paths(text.Convert[string](paths), len(paths)) }

func (k kept) record(tx *store.Tx, a *attempt) error {
	for _, saved := range k.refs {
		detail := a.detail("saved to " + string(saved.Ref))
		detail.Ref = saved.Ref
		if err := tx.Record(task.WorkSaved, a.task.ID, detail); err != nil {
			return err
		}
	}
	for _, d := range k.decisions {
		if err := tx.OpenDecision(d); err != nil {
			return err
		}
	}
	return nil
}

// pushSaved publishes the new recovery refs, where the user has opted in.
func (a *attempt) pushSaved(ctx context.Context, k kept) error {
	for i := 0; a.settings.Salvage.Push && i < len(k.refs); i++ {
		saved := k.refs[i]
		where, pushErr := salvage.Push(ctx, saved.Repo, git.Tip{Ref: saved.Ref, OID: saved.Commit})
		err := a.Update(ctx, func(tx *store.Tx) error {
			if pushErr != nil {
				a.note(fmt.Sprintf("%s is only local (%v); try again with: belay salvage push", saved.Ref, pushErr))
				return a.flushNotes(tx)
			}
			return tx.Record(task.WorkPushed, a.task.ID, task.Detail{Message: "pushed " + where, Ref: saved.Ref})
		})
		if err != nil {
			return err
		}
	}
	return nil
}
