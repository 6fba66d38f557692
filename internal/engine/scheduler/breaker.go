package scheduler

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/engine/pipeline"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// watchFailures takes the last result of a task, or nil. Once tasks fail alike, it puts back those that changed nothing, and returns a [*task.Pause].
func (s *Scheduler) watchFailures(ctx context.Context, last *pipeline.Result) error {
	if last == nil {
		return nil
	}
	t, run := last.Task, s.Pipeline.Run
	alike := s.breaker.Note(task.Result{
		ID: t.ID, Title: t.Title, Reason: t.Reason, Why: t.Diagnosis, Changed: t.Work.Open, Inherited: last.Inherited, Again: t.Attempts > 1,
	})
	if alike == nil {
		return nil
	}
	slices.Sort(alike)
	ids, why, showLog := task.Join(alike, ", "), text.Line(t.Diagnosis, 600), task.ShowLog.For(t.ID).To("see why")
	if last.Inherited {
		if later, err := s.next(ctx, s.unavailable()); later == nil || err != nil {
			return err
		}
		return task.FailingAlike.Pausef(0, "tasks %s failed alike, whatever they changed: %s", ids, why).ThenRun(showLog, task.Doctor.With().To("check the settings"))
	}
	err := run.Home.Update(ctx, func(tx *store.Tx) error {
		for _, id := range alike {
			if err := putBack(tx, id, run.ID); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return task.FailingAlike.Pausef(0, "tasks %s failed alike without changing anything, so they are pending again: %s", ids, why).
		ThenRun(showLog, task.Doctor.With().To("check the agent"), task.SkipTask.For(t.ID).To("if the task is at fault, give it up"))
}

// putBack requeues a failed task, unless a person has dealt with it meanwhile.
func putBack(tx *store.Tx, id task.ID, run task.RunID) error {
	t, err := tx.Task(id)
	if fault.KindOf(err) == fault.NotFound || err == nil && (t.Status != task.Failed || t.Work.Open) {
		return nil
	} else if err != nil {
		return err
	}
	if _, err := tx.Apply(id, task.Reset{}); err != nil {
		return err
	}
	return tx.Record(journal.TaskAborted, id, journal.Detail{Message: "is pending again, since other tasks have failed alike", Run: run})
}
