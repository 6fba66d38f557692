package attempt

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/budget"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/outage"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/wallclock"
)

// errWaitEnded interrupts an attempt that is waiting when its run stops for another cause.
var errWaitEnded = errors.New("the run has stopped while the task was waiting")

// EndWaits ends every wait of the run, those to come too.
func (r *Run) EndWaits() { r.endWaits() }

// Sleep shows that t waits, and why. It reports whether the time has come.
func (r *Run) Sleep(ctx context.Context, t *record.Task, until time.Time, why string) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.waits, cancel)()
	r.Show(Progress{TaskID: t.ID, Title: t.Title, Phase: task.Delayed, Since: time.Now(), Action: why})
	return wallclock.SleepUntil(ctx, until)
}

// Outlast has t wait for an outage's next try, and reports whether that is due. Only the first task to wait for it tells the journal.
func (r *Run) Outlast(ctx context.Context, t *record.Task, o record.Outage) (bool, error) {
	detail := outage.Waiting(o, r.ID)
	r.mu.Lock()
	told := r.announced[o.Key].Equal(o.Until)
	r.announced[o.Key] = o.Until
	r.mu.Unlock()
	if !told {
		if err := r.Home.Record(ctx, journal.SessionWaiting, t.ID, detail); err != nil {
			return false, err
		}
	}
	crash.At(crash.WaitRecorded)
	return r.Sleep(ctx, t, o.Until, detail.Message), nil
}

// Patient returns the context for the attempt's steps. In it, pushes wait for their remote, and a wait that the run ends interrupts the attempt.
func (a *Attempt) Patient(ctx context.Context) (_ context.Context, release func()) {
	ctx, a.interrupt = context.WithCancelCause(ctx)
	if a.Run.Outages != nil {
		ctx = a.Run.Outages.Retrying(ctx, a.outlast)
	}
	return ctx, func() { a.interrupt(nil) }
}

// Persist calls try until the agent serves, fails for good or is given up. Several goroutines may call it at once.
func (a *Attempt) Persist(ctx context.Context, by agent.Config, try func() *agent.Failure) error {
	if a.Run.Outages == nil {
		try()
		return nil
	}
	return a.Run.Outages.Persist(ctx, outage.Agent(by), a.outlast, try)
}

func (a *Attempt) outlast(ctx context.Context, o record.Outage) error {
	due, err := a.Run.Outlast(ctx, a.Task, o)
	if !due && err == nil && ctx.Err() == nil {
		a.interrupt(errWaitEnded)
	}
	a.Show("")
	return cmp.Or(err, context.Cause(ctx))
}

// Share returns what the attempt's next turns may spend before it calls release. At the run's limit, the error is an [End].
func (a *Attempt) Share(ctx context.Context) (_ agent.Budget, release func(), err error) {
	share, release, err := a.Run.Budget.Take(ctx, func() { a.ShowPhase(task.Delayed, "other tasks may spend what is left of the run's limit") })
	if errors.Is(err, budget.ErrSpent) {
		return share, nil, Stopf(task.CostLimit, "%v", err)
	}
	a.Show("")
	return share, release, err
}
