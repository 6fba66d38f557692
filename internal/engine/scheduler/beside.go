package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// startBeside starts the tasks that belay do has handed to the run. Somebody is waiting for them, so they need no free job.
func (s *Scheduler) startBeside(ctx context.Context) error {
	run := s.Pipeline.Run
	handed, err := store.Read(ctx, run.Home.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.Beside(run.ID) })
	if err != nil {
		return err
	}
	for _, t := range handed {
		if ctx.Err() != nil || t.Progress.StoppedIn == run.ID || slices.Contains(s.unavailable(), t.ID) {
			continue
		}
		through, asked, err := s.AdmitBeside(ctx, t)
		if err != nil {
			if err := s.release(ctx, t.ID, err); err != nil {
				return err
			}
			continue
		}
		j := s.newJob(through, asked)
		j.beside, j.Await = true, s.awaitCheckout(s.listed())
		s.start(ctx, t, j)
	}
	return nil
}

// awaitCheckout returns the wait for those of jobs that work in the project's directory, since a merge would change their files.
// It then clears away what they have left there, or ends the attempt with a pause.
func (s *Scheduler) awaitCheckout(jobs []*job) func(context.Context, *attempt.Attempt) error {
	return func(ctx context.Context, a *attempt.Attempt) error {
		for _, j := range jobs {
			if j.Isolation == task.OwnWorktree || isClosed(j.left) {
				continue
			}
			why := fmt.Sprintf("is ready, and is merged once task %d has left the project's directory", j.Task)
			a.ShowPhase(task.Queued, why)
			if err := a.Save(ctx, a.Event(journal.SessionWaiting, a.Detail(why))); err != nil {
				return err
			}
			select {
			case <-j.left:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		s.makingWay.Lock()
		defer s.makingWay.Unlock()
		err := s.Checkout.MakeWayForMerge(context.WithoutCancel(ctx), a.Task.ID, a.Settings)
		if pause, paused := errors.AsType[*task.Pause](err); paused {
			end := attempt.Stopf(task.Interrupted, "it is ready, and unfinished work is in the way of its merge")
			end.Halt = pause
			return end
		}
		return err
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// release tells belay do if the run will not go on with its task. problem is what has ended the task's job. A pause is for that task alone.
func (s *Scheduler) release(ctx context.Context, id task.ID, problem error) error {
	pause, paused := errors.AsType[*task.Pause](problem)
	if !paused && problem != nil {
		return problem
	} else if !paused && ctx.Err() == nil && !slices.Contains(s.postponed, id) {
		return nil
	}
	s.postponed = append(s.postponed, id)
	run := s.Pipeline.Run
	detail := journal.Detail{Message: "is left for a later run", Run: run.ID, Pause: pause}
	if paused {
		detail.Message += ": " + text.Line(pause.Detail, 500)
	}
	return run.Home.Record(ctx, journal.TaskReleased, id, detail)
}
