// Package rescue keeps the promise that no work is lost as an attempt ends. It puts the task's work,
// and whatever of the user's the agent has destroyed, on lasting refs, and asks about what needs a person.
package rescue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// Rescued is what the end of an attempt has saved.
type Rescued struct {
	// Work is the recovery ref with the task's own unfinished work, if it has any.
	Work git.Ref
	// Origins names, for each path that held the user's edits when the task took it over, the snapshot that has them.
	Origins map[text.Raw]git.OID
	// LeftWork is the decision on the task's uncommitted work, if the run will not go on with that by itself.
	LeftWork *record.Decision
	// Refs are all the recovery refs that were made.
	Refs []salvage.Snapshot

	a         *attempt.Attempt
	end       attempt.End
	exhausted bool
	decisions []*record.Decision
}

// Save gives every snapshot that still matters a lasting ref. exhausted says that the run will not retry the task.
// A failure is only noted: the outcome must be recorded all the same, and nothing is ever cleared that is not saved.
func Save(ctx context.Context, a *attempt.Attempt, end attempt.End, exhausted bool) *Rescued {
	r := &Rescued{Origins: map[text.Raw]git.OID{}, a: a, end: end, exhausted: exhausted}
	if a.Row.Reopened() {
		r.saveApproved(ctx)
	} else {
		r.saveWorked(ctx)
	}
	r.keepOrigin(ctx)
	return r
}

func (r *Rescued) saveWorked(ctx context.Context) {
	a := r.a
	for _, last := range a.Result.Saved {
		if err := r.saveRepo(ctx, last); err != nil {
			a.Notef("saving the work failed: %v", err)
		}
	}
	for _, start := range a.Row.Starts {
		if start.Repo.Exists() {
			continue
		}
		// A project that only contains repositories has no state of them.
		if saved, err := r.keep(ctx, start); err != nil {
			a.Notef("the repository %s is gone, and what it had could not be saved: %v", text.Path(string(start.Repo.Top)), err)
		} else {
			a.Notef("the repository %s is gone; its files and their history are at %s, in its vault (see: belay vault list)",
				text.Path(string(start.Repo.Top)), saved.Ref)
		}
	}
	if err := r.keepPoppedStashes(ctx); err != nil {
		a.Notef("saving the task's stashes failed: %v", err)
	}
	for _, earlier := range a.HandedBack {
		if err := r.keepReverted(ctx, earlier); err != nil {
			a.Notef("saving reverted changes failed: %v", err)
		}
	}
}

// saveRepo saves what it can of one repository, whose last snapshot is last. Its three parts do not depend on each other.
func (r *Rescued) saveRepo(ctx context.Context, last salvage.Snapshot) error {
	start, _ := work.SnapshotOf(r.a.Row.Starts, last.Repo)
	if len(last.Missing) > 0 && !slices.Equal(last.Missing, start.Missing) {
		r.a.Note("INCOMPLETE: the snapshot could not save " + salvage.DescribeGaps(last.Missing))
	}
	var tip git.OID
	var dropped []git.Commit
	var finding errgroup.Group
	finding.Go(func() (err error) {
		tip, dropped, err = findDropped(ctx, r.a, start)
		return err
	})
	workErr := r.keepWork(ctx, start, last)
	editsErr := r.keepEdits(ctx, start, last)
	findErr := finding.Wait()
	return errors.Join(workErr, editsErr, findErr, r.keepDropped(ctx, start.Repo, tip, dropped))
}

// saveApproved records the result of an attempt that was reopened. Its work was saved when it first ended.
func (r *Rescued) saveApproved(ctx context.Context) {
	a := r.a
	if !r.end.Status.Finished() || a.Result.Report == nil {
		return
	}
	state, loose := a.Result.Report.Scan()
	reading := work.Reading{Trees: []salvage.Request{{State: state, Loose: loose}}}
	subject := fmt.Sprintf("task %d, as it was approved", a.Task.ID)
	if _, err := reading.Save(ctx, salvage.Results+git.Ref(a.Row.Key()), subject, a.Settings.Salvage.MaxFile, nil); err != nil {
		a.Notef("saving the work failed: %v", err)
	}
}

// keepOrigin gives the result in the provenance a lasting ref, where that is not the attempt's last snapshot.
func (r *Rescued) keepOrigin(ctx context.Context) {
	a := r.a
	if a.Origin == nil || a.Repo == nil || !r.end.Status.Finished() {
		return
	}
	if last, _ := work.SnapshotOf(a.Result.Saved, a.Repo); last.Commit == a.Origin.Result {
		return
	}
	result := salvage.Snapshot{Repo: a.Repo, Commit: a.Origin.Result}
	if _, err := salvage.Keep(ctx, result, salvage.Results+git.Ref(a.Row.Key()+"-worked")); err != nil {
		a.Notef("the task cannot be reproduced: %v", err)
	}
}

// keep puts a snapshot on a recovery ref.
func (r *Rescued) keep(ctx context.Context, s salvage.Snapshot) (salvage.Snapshot, error) {
	s, err := salvage.Recover(ctx, s, r.a.Scope())
	if s.Ref != "" && !slices.ContainsFunc(r.Refs, func(other salvage.Snapshot) bool { return other.Ref == s.Ref }) {
		r.Refs = append(r.Refs, s)
	}
	return s, err
}

// Write stores the events of the new refs, and opens the decisions.
func (r *Rescued) Write(tx *store.Tx) error {
	for _, saved := range r.Refs {
		detail := r.a.Detail("saved to " + string(saved.Ref))
		detail.Ref = saved.Ref
		if err := tx.Record(journal.WorkSaved, r.a.Task.ID, detail); err != nil {
			return err
		}
	}
	for _, d := range r.decisions {
		open, err := tx.OpenDecisions(0)
		if err != nil {
			return err
		}
		// A task that shared the tree with this one may have asked about the same lost edits.
		if slices.ContainsFunc(open, func(other *record.Decision) bool {
			same := other.Kind == d.Kind && other.Repo.Top == d.Repo.Top && slices.Equal(other.Paths, d.Paths)
			return same && d.Kind == task.LostEdits && other.TaskID != d.TaskID && other.CreatedAt.After(r.a.Row.Started)
		}) {
			continue
		}
		if err := tx.OpenDecision(d); err != nil {
			return err
		}
	}
	return nil
}
