// Package scheduler decides which task runs when. It keeps several attempts going, and waits, retries or pauses after each.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine/pipeline"
	"github.com/belay-run/belay/internal/landed"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/workspace/obstacle"
)

// lookAgain is how soon a task that is added during a run gets a free job.
const lookAgain = time.Second

// Scheduler runs the tasks of one run.
type Scheduler struct {
	Pipeline *pipeline.Pipeline
	Checkout obstacle.Checkout
	// Jobs is how many tasks run at a time. Only, if set, is the one task to run.
	Jobs   int
	Only   task.ID
	Policy task.Policy
	// Admit returns the settings that t is to run under, or a [*task.Pause] if it must not start. idle says that no task is running.
	Admit func(ctx context.Context, t *record.Task, idle bool) (*config.Config, error)
	// AdmitBeside is Admit for a task that belay do has handed to the run. It also returns the pipeline for that.
	AdmitBeside func(ctx context.Context, t *record.Task) (*pipeline.Pipeline, pipeline.Job, error)

	// makingWay lets one task of belay do at a time clear the project's directory.
	makingWay sync.Mutex

	// Only the loop's own goroutine touches these.
	running map[task.ID]*job
	// last has what each task's next job takes over from its latest.
	last      map[task.ID]*job
	breaker   task.Breaker
	postponed []task.ID
	ended     chan *job
}

// job is one attempt at a task, and the wait that may follow it.
type job struct {
	pipeline.Job
	through *pipeline.Pipeline
	// exclusive says that it needs the project's directory to itself, and beside that belay do has added it.
	exclusive, beside bool
	// left is closed when its attempt is over.
	left chan struct{}
	// coders has the settings for each agent that may do the task. failed is the index of the one that was unavailable last time, or -1.
	coders    []*config.Config
	failed    int
	streak    task.Streak
	postponed bool
	// last is how the attempt ended, if the run is through with the task.
	last *pipeline.Result
	err  error
}

// Run works until no task can run. Once one calls for a pause, or a person for a stop, no other starts,
// and those that are running finish their attempt. stopped says that belay stop --after-task ended it.
func (s *Scheduler) Run(ctx context.Context) (pause *task.Pause, stopped bool, err error) {
	s.running, s.last, s.ended = map[task.ID]*job{}, map[task.ID]*job{}, make(chan *job)
	note := func(problem error) {
		if p, ok := errors.AsType[*task.Pause](problem); ok {
			pause = cmp.Or(pause, p)
		} else {
			err = errors.Join(err, problem)
		}
	}
	for {
		stopped = stopped || s.Pipeline.Run.Home.Dir.StopAsked(os.Getpid())
		if pause == nil && err == nil && !stopped {
			note(s.startBeside(ctx))
			note(s.fill(ctx))
		}
		if pause != nil || err != nil || stopped {
			s.Pipeline.Run.EndWaits()
		}
		if len(s.running) == 0 {
			return pause, stopped, err
		}
		select {
		case <-time.After(lookAgain):
		case j := <-s.ended:
			delete(s.running, j.Task)
			s.last[j.Task] = &job{streak: j.streak, failed: j.failed}
			if j.postponed {
				s.postponed = append(s.postponed, j.Task)
			}
			if j.beside {
				note(s.release(ctx, j.Task, j.err))
				continue
			}
			note(j.err)
			note(s.watchFailures(context.WithoutCancel(ctx), j.last))
		}
	}
}

// fill starts tasks until no job is free or no task can run.
func (s *Scheduler) fill(ctx context.Context) error {
	for ctx.Err() == nil && s.hasRoom() {
		t, err := s.next(ctx, s.unavailable())
		if t == nil || err != nil {
			return err
		}
		// A dependency that is done is about to give its worktree back, and to wake the loop.
		if slices.ContainsFunc(t.DependsOn, func(id task.ID) bool { return s.running[id] != nil }) {
			return nil
		}
		j, listed := s.newJob(s.Pipeline, pipeline.Job{Task: t.ID}), len(s.listed())
		j.Isolation, j.exclusive, err = s.Pipeline.Workspaces.Choose(t, func() (bool, error) { return s.overlaps(ctx, t.ID) })
		// A task of belay do is about to be merged into the project's directory.
		crowded := j.exclusive && listed > 0 || j.Isolation != task.OwnWorktree && len(s.running) > listed
		if err != nil || crowded {
			return err
		}
		if j.Settings, err = s.Admit(ctx, t, listed == 0); err != nil {
			return err
		}
		s.start(ctx, t, j)
	}
	return nil
}

func (s *Scheduler) newJob(through *pipeline.Pipeline, asked pipeline.Job) *job {
	last := cmp.Or(s.last[asked.Task], &job{failed: -1})
	return &job{Job: asked, through: through, streak: last.streak, failed: last.failed, left: make(chan struct{})}
}

func (s *Scheduler) start(ctx context.Context, t *record.Task, j *job) {
	s.running[t.ID] = j
	go func() {
		j.err = s.do(ctx, t, j)
		s.Pipeline.Run.Show(attempt.Progress{TaskID: j.Task})
		s.ended <- j
	}()
}

// listed returns the running jobs that count towards Jobs.
func (s *Scheduler) listed() []*job {
	return slices.DeleteFunc(slices.Collect(maps.Values(s.running)), func(j *job) bool { return j.beside })
}

func (s *Scheduler) hasRoom() bool {
	for _, j := range s.running {
		if j.exclusive {
			return false
		}
	}
	return len(s.listed()) < s.Jobs
}

// overlaps reports whether another task would run beside id.
func (s *Scheduler) overlaps(ctx context.Context, id task.ID) (bool, error) {
	if listed := len(s.listed()); listed > 0 || s.Jobs == 1 {
		return listed > 0, nil
	}
	other, err := s.next(ctx, append(s.unavailable(), id))
	return other != nil, err
}

func (s *Scheduler) unavailable() []task.ID {
	return slices.Concat(s.postponed, slices.Collect(maps.Keys(s.running)))
}

// next passes over a task that a person has stopped or that belay do has added, and one that depends on a task whose commits have left their branch.
func (s *Scheduler) next(ctx context.Context, except []task.ID) (*record.Task, error) {
	run := s.Pipeline.Run
	for {
		t, err := store.Read(ctx, run.Home.Store, func(tx *store.Tx) (*record.Task, error) { return tx.NextTask(s.Only, except) })
		if t == nil || err != nil {
			return nil, err
		}
		if t.Progress.StoppedIn != run.ID && t.Beside != run.ID {
			if awaited, err := landed.Awaited(ctx, run.Home, run.Checkout, t); len(awaited) == 0 || err != nil {
				return t, err
			}
		}
		except = append(slices.Clip(except), t.ID)
	}
}

// do makes the attempt, and whatever follows it. If no agent is available it only waits, and the task is then admitted anew.
func (s *Scheduler) do(ctx context.Context, t *record.Task, j *job) error {
	leave := sync.OnceFunc(func() { close(j.left) })
	defer leave()
	j.coders = j.Settings.Coders()
	if t.Reason.CutsOff() && t.Reason != task.ProviderUnavailable && t.HasPassed(task.Guards) {
		// The work is finished, and no agent has to be available.
		if err := s.keepCoder(ctx, j); err != nil {
			return err
		}
	} else if o, available := s.chooseCoder(j); !available {
		ctx, release := s.Pipeline.Run.UntilStopped(ctx, t.ID)
		defer release()
		_, err := s.Pipeline.Run.Outlast(ctx, t, o)
		return err
	}
	began := time.Now()
	j.Exhausted = func(e task.Ending) bool { return j.streak.Exhausted(e, s.Policy) }
	result, err := j.through.Attempt(ctx, j.Job)
	leave()
	if _, unready := errors.AsType[*task.Pause](err); unready && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if result == nil || err != nil {
		return err
	}
	if err := s.noteAvailability(ctx, j, result, began); err != nil {
		return err
	}
	return s.after(ctx, j, result)
}
