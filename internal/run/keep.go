package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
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
	decisions []*record.Decision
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
		var tip git.OID
		var dropped []git.Commit
		var finding errgroup.Group
		finding.Go(func() (err error) {
			tip, dropped, err = a.findDropped(ctx, start)
			return err
		})
		err := errors.Join(a.keepWork(ctx, &k, status, start, end), a.keepEdits(ctx, &k, start, end), finding.Wait())
		if err := errors.Join(err, a.keepDropped(ctx, &k, start.Repo, tip, dropped)); err != nil {
			a.note("saving the work failed: " + err.Error())
		}
	}
	for _, start := range a.row.Starts {
		if !start.Repo.Exists() {
			a.note("the repository " + text.Path(string(start.Repo.Top)) + " is gone, and its snapshots with it: belay cannot bring back what no remote has")
		}
	}
	if err := a.keepReverted(ctx, &k); err != nil {
		a.note("saving reverted changes failed: " + err.Error())
	}
	return k
}

// keepOnRef puts a snapshot on a recovery ref.
func (a *attempt) keepOnRef(ctx context.Context, k *kept, s salvage.Snapshot) (salvage.Snapshot, error) {
	s, err := salvage.Recover(ctx, s, a.scope())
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
	for i := 0; report != nil && i < len(report.Elsewhere); i++ {
		a.note("the task's changes in " + text.Path(report.Elsewhere[i].Dir) + " stay there, and no snapshot has them")
	}
	if !a.result.Unsaved {
		var reuseErr error
		if end.Digest == start.Digest {
			end, reuseErr = salvage.Reuse(ctx, end, a.task.Work.Saved)
		}
		end, err = a.keepOnRef(ctx, k, end)
		k.work, err = end.Ref, errors.Join(reuseErr, err)
	}
	died := slices.Contains([]task.Reason{task.AgentExited, task.TimedOut, task.AgentFailed}, a.result.Reason)
	if report == nil || report.UncommittedCount == 0 && report.Operation == "" || !died && !a.lastStraw() {
		return err
	}
	how := map[task.Reason]string{task.AgentExited: "exited", task.TimedOut: "timed out", task.AgentFailed: "gave up"}[a.result.Reason]
	if !died {
		how = "keeps ending its turn"
	}
	a.leftWork = &record.Decision{
		TaskID: a.task.ID, Kind: task.LeftWork, Ref: k.work,
		Question: fmt.Sprintf("The agent %s with %s. Recover, retry or discard?", how, report.Summary()),
		Subject: record.Subject{
			Repo: a.repo, Paths: text.Convert[text.Raw](a.result.Carry.Paths), Unattributed: a.stillUnsure(),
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

// shield protects the user's ignored files from the attempt, and from a new task also those that an earlier one uncovered.
func (a *attempt) shield(ctx context.Context, state *scan.State) error {
	if len(state.Uncovered) > 0 && !a.task.Work.Open {
		if err := state.IgnoreUncovered(ctx); err != nil {
			return err
		}
		a.note("belay has listed your " + text.Names(state.Uncovered) + " in git's info/exclude, since an earlier task took the ignore rule away")
	}
	return state.Shield(ctx)
}

// narrowShield keeps protecting only those of the user's ignored files that the attempt has uncovered.
func (a *attempt) narrowShield(ctx context.Context) {
	if a.result.Report == nil || a.repo == nil || !a.repo.Exists() {
		return
	}
	state, err := a.stateOf(ctx, a.repo)
	if a.mirror != nil {
		// The report is of the sandbox's copy.
		state, err = scan.Read(ctx, a.repo, nil)
	}
	if err == nil {
		err = state.NarrowShield(ctx)
	}
	if err != nil {
		a.note("the files that git ignored as the task began stay out of snapshots, even if you stop ignoring them: " + err.Error())
	}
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

func (k kept) record(tx *store.Tx, a *attempt) error {
	for _, saved := range k.refs {
		detail := a.detail("saved to " + string(saved.Ref))
		detail.Ref = saved.Ref
		if err := tx.Record(journal.WorkSaved, a.task.ID, detail); err != nil {
			return err
		}
	}
	for _, d := range k.decisions {
		asked, err := a.askedByNeighbour(tx, d)
		if err == nil && !asked {
			err = tx.OpenDecision(d)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
