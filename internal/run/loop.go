package run

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// lookAgain is how soon a task that is added during a run gets a free job.
const lookAgain = time.Second

// job is one attempt at a task, and the wait that may follow it.
type job struct {
	id        task.ID
	isolation task.Isolation
	// streak is the task's own, and only this job touches it.
	streak  *streak
	started func()

	pause *task.Pause
	err   error
}

// streak is how a task's attempts in this run have gone.
type streak struct {
	// aborts and outages count attempts in a row that ended so, and recovered
	// the decisions that were answered unattended.
	aborts, outages, recovered int
	// passed says that the task waits for the next run.
	passed bool
	// start is what was checked out at the first of those attempts.
	start git.Tip
	// switched says that the task's agent may have checked out another branch since.
	switched bool
}

// alone reports whether the job needs the project's directory to itself.
func (j *job) alone() bool { return j.isolation == task.InPlace || j.isolation == task.OwnBranch }

// scheduler is the loop's own state. No other goroutine touches it.
type scheduler struct {
	*runner
	running map[task.ID]*job
	streaks map[task.ID]*streak
	passed  []task.ID
	ended   chan *job
}

// loop keeps up to Jobs tasks going. Once one calls for a pause, or a person
// for a stop, no other starts, and those that are running finish their attempt.
func (r *runner) loop(ctx context.Context) (pause *task.Pause, err error) {
	s := &scheduler{runner: r, running: map[task.ID]*job{}, streaks: map[task.ID]*streak{}, ended: make(chan *job)}
	waits, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	for stopping := false; ; {
		stopping = stopping || r.Dir.StopAsked()
		if pause == nil && err == nil && !stopping {
			pause, err = s.fill(ctx, waits)
		}
		if pause != nil || err != nil || stopping {
			stopWaiting()
		}
		if len(s.running) == 0 {
			r.outcome.Stopped = stopping
			return pause, err
		}
		select {
		case <-time.After(lookAgain):
		case j := <-s.ended:
			delete(s.running, j.id)
			if pause, err = cmp.Or(pause, j.pause), errors.Join(err, j.err); j.streak.passed {
				s.passed = append(s.passed, j.id)
			}
		}
	}
}

// fill starts tasks until no job is free or no task can run.
func (s *scheduler) fill(ctx, waits context.Context) (*task.Pause, error) {
	for ctx.Err() == nil && len(s.running) < s.Jobs && !slices.ContainsFunc(slices.Collect(maps.Values(s.running)), (*job).alone) {
		t, err := s.next(ctx, s.unavailable())
		if t == nil || err != nil {
			return nil, err
		}
		// A dependency that is done is about to give its worktree back, and to wake the loop.
		if slices.ContainsFunc(t.DependsOn, func(id task.ID) bool { return s.running[id] != nil }) {
			return nil, nil
		}
		j, err := s.jobFor(ctx, t)
		if err != nil || j.alone() && len(s.running) > 0 {
			return nil, err
		}
		settings, pause, err := s.clearToStart(ctx, t, len(s.running) == 0)
		if pause != nil || err != nil {
			return pause, err
		}
		s.running[t.ID] = j
		go func() {
			j.pause, j.err = s.do(ctx, waits, j, settings)
			s.observer.Progress(Progress{TaskID: j.id, USD: s.spending()})
			s.ended <- j
		}()
	}
	return nil, nil
}

func (s *scheduler) unavailable(more ...task.ID) []task.ID {
	return slices.Concat(s.passed, slices.Collect(maps.Keys(s.running)), more)
}

// jobFor lets a task with unfinished work go on where that is, whatever this run's mode.
func (s *scheduler) jobFor(ctx context.Context, t *record.Task) (*job, error) {
	if s.streaks[t.ID] == nil {
		s.streaks[t.ID] = &streak{}
	}
	j := &job{id: t.ID, isolation: s.Isolation, streak: s.streaks[t.ID]}
	if t.Work.Open {
		j.isolation = t.Place.Isolation
	}
	if j.isolation != task.SharedTree || len(s.running) > 0 {
		return j, nil
	}
	// A task that overlaps with none is checked as usual.
	other, err := s.next(ctx, s.unavailable(t.ID))
	if other == nil || s.Jobs == 1 {
		j.isolation = task.InPlace
	}
	return j, err
}

func (r *runner) next(ctx context.Context, except []task.ID) (*record.Task, error) {
	return store.Read(ctx, r.Store, func(tx *store.Tx) (*record.Task, error) { return tx.NextTask(r.Only, except) })
}

func (r *runner) do(ctx, waits context.Context, j *job, settings *config.Config) (*task.Pause, error) {
	a, err := r.attempt(ctx, j, settings)
	if obstacle, ok := errors.AsType[*unready](err); ok && ctx.Err() == nil {
		return obstacle.pause, nil
	} else if ok {
		return nil, context.Cause(ctx)
	}
	if a == nil || err != nil {
		return nil, err
	}
	return r.after(ctx, waits, a)
}
