package scheduler

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// watchFailures takes a task that the run is through with, or nil. Once tasks fail alike, it puts them back and returns a [*task.Pause].
func (s *Scheduler) watchFailures(ctx context.Context, t *record.Task) error {
	if t == nil {
		return nil
	}
	alike := s.breaker.Note(task.Result{ID: t.ID, Title: t.Title, Reason: t.Reason, Why: t.Diagnosis, Changed: t.Work.Open})
	if alike == nil {
		return nil
	}
	run := s.Pipeline.Run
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
	slices.Sort(alike)
	return task.FailingAlike.Pausef(0, "tasks %s failed alike without changing anything, so they are pending again: %s",
		task.Join(alike, ", "), text.Line(t.Diagnosis, 600)).
		ThenRun(task.ShowLog.For(t.ID).To("see why"), task.Doctor.With().To("check the agent"), task.SkipTask.For(t.ID).To("if the task is at fault, give it up"))
}

// putBack requeues a failed task, unless a person has dealt with it meanwhile.
func putBack(tx *store.Tx, id task.ID, run task.RunID) error {
	t, err := tx.Task(id)
	if fault.KindOf(err) == fault.NotFound || err == nil && t.Status != task.Failed {
		return nil
	} else if err != nil {
		return err
	}
	if _, err := tx.Apply(id, task.Reset{}); err != nil {
		return err
	}
	return tx.Record(journal.TaskAborted, id, journal.Detail{Message: "is pending again, since other tasks have failed alike", Run: run})
}
