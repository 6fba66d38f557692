package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// maxResult is how much of what an agent says is kept on its task.
const maxResult = 16 << 10

// finish records how the attempt ended. Order: put the work on its refs, then
// store the outcome with its decisions and events in one transaction.
func (a *attempt) finish(ctx context.Context) error {
	status := a.status()
	kept := kept{origins: map[text.Raw]git.OID{}}
	if a.row.Reopened {
		a.keepResult(ctx, status)
	} else {
		kept = a.keep(ctx, status)
	}
	a.keepOrigin(ctx, status)
	crash.At(crash.WorkSaved)
	a.noteMissingScript()
	a.narrowShield(ctx)
	// The task lets go of its worktree on record, and only then is that recycled.
	worktree, keeps := string(a.place.Worktree), a.keepsWorktree(ctx, status)
	if !keeps {
		a.place.Worktree = ""
	}
	own := a.ownCommits(ctx)
	a.place.Waits = ""
	if report := a.result.Report; report != nil {
		a.note(report.Notes...)
		if status == task.Done && report.Outstanding() && !a.spec.Rules.Committed {
			a.note("done with " + report.Summary() + "; to require commits: belay require-committed committed")
		}
	}
	// A merge has recorded its own commits.
	if !a.place.Isolation.Merges() && (status == task.Done || a.result.Reason == task.NotDelivered) {
		finished := approval.Completion(a.task.ID, a.gate.verdict(), slices.Concat(own, a.result.Report.Authors().Pulled))
		if err := a.approvals.Append(ctx, finished); err != nil {
			return fmt.Errorf("record the end of task %d: %w", a.row.TaskID, err)
		}
	}
	err := a.Update(ctx, func(tx *store.Tx) (err error) {
		a.task, err = tx.ChangeTask(a.task.ID, func(t *record.Task) error {
			a.describeWork(&t.Work, kept)
			a.countCommits(&t.Work, status, own)
			a.writeTo(t)
			if t.Work.Next = a.way; status.Finished() {
				t.Work.On = ""
			}
			t.Diagnosis, t.Result = a.masker.Mask(a.result.Why), a.summary(maxResult)
			return t.Move(status, a.result.Reason)
		})
		if err != nil {
			return err
		}
		a.row.Reason, a.row.Ended, a.row.Baseline, a.row.Carry = a.result.Reason, time.Now(), nil, a.result.Carry
		if err := errors.Join(tx.SaveAttempt(a.row), tx.SetProvenance(a.task.ID, a.origin), a.announce(tx), a.flushNotes(tx), kept.record(tx, a)); err != nil {
			return err
		}
		if status.Finished() {
			return nil
		}
		// The file first: it must never be older than the store's copy.
		err = a.WriteCarry(a.task)
		crash.At(crash.CarryWritten)
		return err
	})
	if err != nil {
		return fmt.Errorf("record the end of task %d: %w", a.row.TaskID, err)
	}
	crash.At(crash.OutcomeRecorded)
	if status.Finished() {
		err = a.WriteCarry(a.task)
	}
	if a.gate.hold != nil {
		err = errors.Join(err, a.gate.hold.Remove())
	}
	err = errors.Join(err, a.pushSaved(a.withoutUntrustedHooks(ctx), kept.refs...))
	stays := keeps || a.place.Isolation == task.OwnBranch && a.task.Work.Open && a.result.Report.Outstanding()
	if !a.place.Isolation.Merges() || stays || a.checkout == nil {
		return err
	}
	a.vacate(ctx, worktree, status == task.Done && !a.isolated() && (a.gate.State == nil || a.gate.Asked == ""))
	if len(a.notes) == 0 {
		return err
	}
	return errors.Join(err, a.Update(ctx, a.flushNotes))
}

// interrupt ends an attempt that was stopped or killed, by what its phase has on record.
func (a *attempt) interrupt(ctx context.Context, why string) {
	switch phase := a.row.Phase; {
	case phase == task.Blocked:
		a.block()
	case a.row.Reopened && phase != task.Publishing && phase != task.Queued && phase != task.Merging:
		// The task goes back to where the gate had left it, and its agent is not woken.
		a.conclude(a.row.Reason, a.task.Diagnosis)
	default:
		a.conclude(task.Interrupted, why)
	}
	if a.row.Phase == task.Working || a.row.Phase == task.Checking {
		if err := a.rereadPushes(ctx); err != nil {
			a.note("belay could not tell whether a push got past the review gate: " + err.Error())
		}
	}
}

// keepResult records the result of an attempt that was reopened. Its work was saved when it first ended.
func (a *attempt) keepResult(ctx context.Context, status task.Status) {
	if report := a.result.Report; status.Finished() && report != nil {
		state, loose := report.Scan()
		reading := work.Reading{Trees: []salvage.Request{{State: state, Loose: loose}}}
		if _, err := reading.Save(ctx, salvage.Results+git.Ref(a.row.Key()), fmt.Sprintf("task %d, as it was approved", a.task.ID), a.settings.Salvage.MaxFile, nil); err != nil {
			a.note("saving the work failed: " + err.Error())
		}
	}
}

// summary is what the agent has said of its work, in at most limit bytes.
func (a *attempt) summary(limit int) string {
	masked := a.result
	masked.Mask(a.masker.Mask)
	return masked.Summary(limit)
}

// rememberResult keeps what the agent reported of the work that this attempt goes on with.
func (a *attempt) rememberResult() {
	if a.task.Work.Open {
		a.result.So.Remember(a.task.Result)
	}
}

// status settles the reason too, where the task is done.
func (a *attempt) status() task.Status {
	switch r := &a.result; {
	case r.Reason != "":
	case r.Signal == work.SignalSkipped:
		return task.Skipped
	case r.Report != nil && (!r.Report.Changed() || a.merge.nothing) && !a.gate.judged:
		r.Reason = task.NoChanges
	}
	return a.result.Reason.Status()
}

func (a *attempt) describeWork(w *record.Work, kept kept) {
	if kept.work != "" {
		w.Saved = kept.work
	}
	report := a.result.Report
	if report == nil {
		return
	}
	w.Head, w.Commits, w.Left = git.OID(report.Head), report.CommitCount, report.Summary()
	w.Own, w.LandedOn, w.Operation = nil, a.landedOn, git.Operation(report.Operation)
	if authors := report.Authors(); authors.Mixed() {
		w.Own = authors.Own
	}
	if w.On = report.Branch; a.left != nil {
		if w.On = a.left.name; len(a.left.commits) > 0 {
			w.Head, w.Commits = a.left.commits[0].OID, len(a.left.commits)
		}
	}
	if w.Open, w.Carry = report.Changed() || w.Commits > 0 || a.sandboxHoldsMore(a.place.Worktree), a.result.Carry; !w.Open {
		w.Carry, w.Origins, w.Unattributed, w.On = nil, nil, nil, ""
		return
	}
	// A new origin is of a path that was not the task's when this attempt began, so it replaces an old one.
	origins := map[text.Raw]git.OID{}
	maps.Copy(origins, w.Origins)
	maps.Copy(origins, kept.origins)
	w.Origins, w.Unattributed = origins, a.stillUnsure()
}

// stillUnsure is those uncommitted paths that may be the user's.
func (a *attempt) stillUnsure() []text.Raw {
	unsure := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.task.Work.Unattributed, a.unsure))))
	return slices.DeleteFunc(unsure, func(path text.Raw) bool {
		_, blamed := slices.BinarySearch(a.result.Carry.Paths, string(path))
		return !blamed
	})
}

func (a *attempt) announce(tx *store.Tx) error {
	t, kind := a.task, journal.TaskAborted
	message := t.Outcome() + ": " + text.Line(t.Diagnosis, 500)
	switch t.Status {
	case task.Done:
		if kind, message = journal.TaskDone, t.Outcome(); t.Work.Commits > 0 {
			message += ", " + text.Count(t.Work.Commits, "commit")
		}
	case task.Skipped:
		if kind, message = journal.TaskSkipped, "skipped by the agent"; a.Session != nil {
			message = "skipped"
		}
	case task.Failed:
		kind = journal.TaskFailed
	case task.Pending, task.InProgress:
	}
	detail := a.outstanding(message, t.Reason, a.result.Report)
	detail.Base, detail.Head = t.Work.Base, t.Work.Head
	return tx.Record(kind, t.ID, detail)
}
