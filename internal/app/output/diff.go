package output

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/diffs"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// WriteDiff writes what a task changed: its commits, then what it left uncommitted.
func (h Handler) WriteDiff(ctx context.Context, w io.Writer, id task.ID) error {
	t, err := h.Home.Task(ctx, id)
	if err != nil {
		return err
	}
	repo, err := h.Home.Dir.Repo(ctx)
	if err != nil || repo == nil || t.Attempts == 0 {
		return err
	}
	// The repository may have lost the task's commits since.
	if repo, err = salvage.View(ctx, repo); err != nil {
		return err
	}
	changes := t.Changes()
	if t.Status == task.InProgress {
		if changes[len(changes)-1], err = changeSoFar(ctx, repo, t); err != nil {
			return err
		}
	}
	if err := diffs.Write(ctx, w, repo, changes...); err != nil {
		return err
	}
	return h.writeUncommitted(ctx, w, repo, t)
}

// Stat counts the lines of [Handler.WriteDiff].
func (h Handler) Stat(ctx context.Context, id task.ID) (diffs.Stat, error) {
	return diffs.Count(func(w io.Writer) error { return h.WriteDiff(ctx, w, id) })
}

// changeSoFar is what a running task has committed until now.
func changeSoFar(ctx context.Context, repo *git.Repo, t *record.Task) (change record.Change, err error) {
	tip := "HEAD"
	if t.Place.Isolation.Merges() {
		tip = string(git.BranchRef(t.Place.Branch))
	}
	change = record.Change{Base: t.Work.Base, Made: t.Place.Made, Remote: t.Place.Remote}
	change.Head, err = repo.Resolve(ctx, tip)
	return change, err
}

// LastWorked returns the latest run that has worked on a task.
func (h Handler) LastWorked(ctx context.Context) (task.RunID, error) {
	run, err := store.Read(ctx, h.Home.Store, (*store.Tx).LastWorked)
	if run == 0 && err == nil {
		err = task.Run.With().To("start one with").Mends(fault.Refused.Errorf("no run has worked on a task yet"))
	}
	return run, err
}

// WriteRunDiff writes what a run has changed: its results in the order that they came, then the work that it has left unfinished.
func (h Handler) WriteRunDiff(ctx context.Context, w io.Writer, run task.RunID) error {
	var tasks []*record.Task
	err := h.Home.Store.View(ctx, func(tx *store.Tx) (err error) {
		if _, err = tx.History(run); err == nil {
			tasks, err = tx.WorkedOnIn(run)
		}
		return err
	})
	repo, repoErr := h.Home.Dir.Repo(ctx)
	if err = cmp.Or(err, repoErr); err != nil || repo == nil {
		return err
	}
	if repo, err = salvage.View(ctx, repo); err != nil {
		return err
	}
	var results []record.Result
	for _, t := range tasks {
		results = append(results, t.ResultsOf(run)...)
	}
	slices.SortStableFunc(results, func(a, b record.Result) int { return a.Time.Compare(b.Time) })
	var changes []record.Change
	for _, result := range results {
		changes = append(changes, result.Change)
	}
	if err := diffs.Write(ctx, w, repo, diffs.InOrder(changes)...); err != nil {
		return err
	}
	for _, t := range tasks {
		if err := h.writeUnfinished(ctx, w, repo, t, run); err != nil {
			return err
		}
	}
	return nil
}

// Remarks says what a reader of a run's diff might not expect: the tasks whose work is unfinished, and those whose work is not known.
func (h Handler) Remarks(ctx context.Context, run task.RunID) (remarks []string, err error) {
	tasks, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.WorkedOnIn(run) })
	for _, t := range tasks {
		if t.Place.Isolation == task.SharedTree {
			remarks = append(remarks, fmt.Sprintf("Task %d is left out: it shared a directory, so its changes cannot be told from the others'.", t.ID))
		} else if !t.Status.Finished() && t.Status != task.Undone && (t.Work.Open || t.Work.AsideTip != "") {
			remarks = append(remarks, fmt.Sprintf("This has the unfinished work of task %d, which is %s.", t.ID, t.Outcome()))
		}
	}
	return remarks, err
}

// writeUnfinished writes the work that a run has left to t and that is in no result, unless a later run has gone on with it.
func (h Handler) writeUnfinished(ctx context.Context, w io.Writer, repo *git.Repo, t *record.Task, run task.RunID) error {
	last, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(t.ID) })
	if err != nil || last.Run != run {
		return err
	}
	change := t.Change()
	if t.Status == task.InProgress {
		change, err = changeSoFar(ctx, repo, t)
	}
	if err == nil && t.Work.DoneIn == 0 {
		err = diffs.Write(ctx, w, repo, change)
	}
	if err != nil {
		return err
	}
	return h.writeUncommitted(ctx, w, repo, t)
}

func (h Handler) writeUncommitted(ctx context.Context, w io.Writer, repo *git.Repo, t *record.Task) error {
	last, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(t.ID) })
	if err != nil {
		return err
	}
	if b := last.Baseline; b != nil && (b.Top == string(repo.Top) || b.Top == string(t.Place.Worktree)) {
		return h.writeInProgress(ctx, w, b)
	}
	if t.Work.Left == "" || last.Carry == nil || len(last.Carry.Paths) == 0 {
		return nil
	}
	ref := t.Work.Saved
	if t.Status == task.Done {
		ref = salvage.Results + git.Ref(last.Key())
	}
	commit, err := salvage.Resolve(ctx, repo, ref)
	if err != nil {
		return err
	}
	return salvage.WriteDiff(ctx, w, repo, commit, text.Convert[text.Raw](last.Carry.Paths))
}

// writeInProgress writes what an attempt that has not ended has in the tree now.
func (h Handler) writeInProgress(ctx context.Context, w io.Writer, baseline *donecheck.Baseline) error {
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return err
	}
	reading, err := work.Read(ctx, h.Home.Dir.Root, baseline, donecheck.Options{})
	if err != nil || reading.Report.UncommittedCount == 0 {
		return err
	}
	request := reading.Trees[0]
	request.Subject, request.MaxFile = "read for a diff", settings.Salvage.MaxFile
	return salvage.Preview(ctx, request, func(scratch *git.Repo, now salvage.Snapshot) error {
		return salvage.WriteDiff(ctx, w, scratch, now.Commit, text.Convert[text.Raw](baseline.Next(0, reading.Report).Paths))
	})
}
