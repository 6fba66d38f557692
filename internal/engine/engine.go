package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/engine/coder"
	"github.com/belay-run/belay/internal/engine/janitor"
	"github.com/belay-run/belay/internal/engine/notice"
	"github.com/belay-run/belay/internal/engine/pipeline"
	"github.com/belay-run/belay/internal/engine/planner"
	"github.com/belay-run/belay/internal/engine/scheduler"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/wallclock"
	"github.com/belay-run/belay/internal/workspace"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
	"github.com/belay-run/belay/internal/workspace/obstacle"
)

// runner is one run.
type runner struct {
	opts      Options
	observer  Observer
	home      *home.Home
	run       *attempt.Run
	preflight *preflight.Run
	checkout  obstacle.Checkout
	notice    *notice.Run
	// startsTasks says that the run has work for an agent, and so a mode.
	startsTasks bool
	// hasTeamFile says that the run began with a team's settings.
	hasTeamFile bool
}

// Run works through the project's tasks until none can run, a person is needed, or ctx ends.
// The summary is nil if the run never started, unless that is because ctx ended.
func Run(ctx context.Context, h *home.Home, opts Options, observer Observer) (summary *report.Summary, err error) {
	ctx = scan.WithMemory(git.WithMemory(ctx))
	r := &runner{opts: opts, observer: observer, home: h.As("")}
	err = h.AsRunner(ctx, func() error {
		h.Store.Listen(observer.Event)
		defer h.Store.Listen(nil)
		summary, err = r.runToEnd(ctx)
		return err
	})
	if ctx.Err() == nil {
		return summary, err
	}
	if errors.Is(err, context.Cause(ctx)) {
		err = nil
	}
	if summary == nil {
		var summaryErr error
		summary, summaryErr = report.Summarize(context.WithoutCancel(ctx), h, report.Summary{Only: opts.Only}, nil)
		err = errors.Join(err, summaryErr)
	}
	if summary != nil {
		summary.Interrupted = true
	}
	return summary, err
}

func (r *runner) runToEnd(ctx context.Context) (*report.Summary, error) {
	settings, pause, err := r.prepare(ctx)
	if err != nil {
		return nil, err
	}
	tag := proc.NewTag()
	if err := r.home.Update(ctx, func(tx *store.Tx) error { return r.recordStart(tx, tag, settings) }); err != nil {
		return nil, err
	}
	crash.At(crash.RunRecorded)
	ctx = proc.WithTag(ctx, tag)
	ending := report.Summary{Run: r.run.ID, Only: r.opts.Only, Pause: pause}
	if pause == nil {
		err = r.workUntilDeadline(ctx, settings, &ending)
	}
	if p, paused := errors.AsType[*task.Pause](err); paused && !r.opts.Reopen {
		ending.Pause, err = p, nil
	}
	if err != nil && ctx.Err() == nil {
		err = errors.Join(err, Fail(ctx, r.home, settings, r.run.ID, err))
	}
	// The run is closed whether or not it failed.
	summary, endErr := r.end(ctx, ending)
	return summary, errors.Join(err, endErr, janitor.RecordFailure(ctx, r.home, r.notice.Close(ctx, settings)))
}

func (r *runner) recordStart(tx *store.Tx, tag proc.Tag, settings *config.Config) (err error) {
	if r.run.ID, err = tx.StartRun(tag, r.run.Fence.State); err != nil {
		return err
	}
	if r.startsTasks {
		// A later run may go on in this one's mode.
		if err := tx.SetMode(r.run.ID, r.opts.RunMode, r.opts.GoesOn == 0 && r.opts.Only == 0); err != nil {
			return err
		}
	}
	if err := r.enlist(tx, 0); err != nil {
		return err
	}
	message := fmt.Sprintf("run %d started with %s", r.run.ID, settings.Provider)
	if r.run.Attended {
		message = fmt.Sprintf("run %d started as an interactive session", r.run.ID)
	}
	return tx.Record(journal.SessionStarted, 0, journal.Detail{Message: message, Run: r.run.ID, By: r.opts.By})
}

// enlist puts one task on the run's list or, for 0, all that the run is for.
func (r *runner) enlist(tx *store.Tx, id task.ID) error {
	if !r.startsTasks {
		return nil
	}
	return tx.Enlist(r.run.ID, cmp.Or(id, r.opts.Only))
}

// errOutOfTime interrupts a run at its deadline.
var errOutOfTime = errors.New("the run's time is up (--until)")

// workUntilDeadline interrupts the work at the deadline, as Ctrl-C would, and pauses if that leaves a task to run.
func (r *runner) workUntilDeadline(ctx context.Context, settings *config.Config, ending *report.Summary) error {
	limited, cancel := wallclock.WithDeadline(ctx, r.opts.Until, errOutOfTime)
	defer cancel()
	err := r.work(limited, settings, ending)
	if ctx.Err() != nil || limited.Err() == nil || ending.Pause != nil || err != nil && !errors.Is(err, errOutOfTime) {
		return err
	}
	cutOff := err != nil
	next, err := store.Read(ctx, r.home.Store, func(tx *store.Tx) (*record.Task, error) { return tx.NextTask(r.opts.Only, nil) })
	if next != nil && next.Progress.StoppedIn != r.run.ID || cutOff {
		ending.Pause = task.OutOfTime.Pausef(0, "the run was to stop at %s; its work is saved", r.opts.Until.Format(time.TimeOnly)).Offer(task.Run.With().To("go on"))
	}
	return err
}

// work runs the tasks. It notes in ending how the scheduler has stopped. A pause at any other moment is its error.
func (r *runner) work(ctx context.Context, settings *config.Config, ending *report.Summary) (err error) {
	opts := r.opts
	if r.notice, err = notice.Open(ctx, r.run, opts.kind()); err != nil {
		return err
	}
	stop, err := r.notice.Start(ctx, settings)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, janitor.RecordFailure(context.WithoutCancel(ctx), r.home, stop())) }()
	attempts := &pipeline.Pipeline{
		Run:        r.run,
		Workspaces: workspace.NewManager(opts.RunMode, cmp.Or(opts.Propose, r.preflight.Target), opts.ProposeFor),
		Coder:      coder.Kind{Team: opts.MultiAgent, Session: opts.Session},
		Queue:      mergequeue.New(),
		Notice:     r.notice,
		Reopen:     opts.Reopen, Overrule: opts.Overrule, Started: r.enlist,
	}
	if opts.Reopen {
		if err := notice.Admit(ctx, r.run, true); err != nil {
			return err
		}
		_, err := attempts.Attempt(ctx, pipeline.Job{Task: opts.Only, Settings: settings})
		return err
	}
	if err := r.makeReady(ctx, settings); err != nil {
		return err
	}
	opts.Attended = r.run.Attended
	tasks := scheduler.Scheduler{
		Pipeline: attempts, Checkout: r.checkout, Jobs: opts.Jobs, Only: opts.Only, Policy: opts.Policy,
		Admit: r.admit, AdmitBeside: r.admitBeside(attempts),
	}
	if ending.Pause, ending.Stopped, err = tasks.Run(ctx); ending.Pause != nil || err != nil || ctx.Err() != nil {
		return err
	}
	if err := janitor.TidyRemote(ctx, r.run, settings); err != nil {
		return err
	}
	return r.checkout.ComeHome(ctx, 0)
}

// makeReady does what comes before the first task.
func (r *runner) makeReady(ctx context.Context, settings *config.Config) error {
	if err := notice.Admit(ctx, r.run, false); err != nil {
		return err
	}
	if err := r.checkout.FinishAside(ctx, settings); err != nil {
		return err
	}
	if err := r.home.Dir.Protect(r.run.Checkout); err != nil {
		return err
	}
	if err := r.branchOff(ctx); err != nil {
		return err
	}
	if err := janitor.Tidy(ctx, r.run, settings); err != nil || r.opts.Only != 0 {
		return err
	}
	if err := r.checkout.SettleSessions(ctx); err != nil {
		return err
	}
	return r.planIfEmpty(ctx, settings)
}

// branchOff makes the branch that a pull request will propose, unless an earlier run has.
func (r *runner) branchOff(ctx context.Context) error {
	if r.opts.Propose == "" {
		return nil
	}
	checkout, branch := r.run.Checkout, git.BranchRef(r.opts.Propose)
	if tip, err := checkout.Resolve(ctx, string(branch)); err != nil || tip != "" {
		return err
	}
	base, err := checkout.Resolve(ctx, string(git.BranchRef(r.opts.ProposeFor)))
	if err != nil {
		return err
	}
	err = checkout.CreateRef(ctx, branch, base)
	crash.At(crash.RunBranchMade)
	return err
}

// wantsPlan reports a project with a goal and no list of tasks.
func (r *runner) wantsPlan(ctx context.Context, settings *config.Config) (bool, error) {
	if settings.Goal == "" || r.opts.Only != 0 {
		return false, nil
	}
	listed, err := store.Read(ctx, r.home.Store, (*store.Tx).HasList)
	return !listed && err == nil, err
}

func (r *runner) planIfEmpty(ctx context.Context, settings *config.Config) error {
	if wanted, err := r.wantsPlan(ctx, settings); !wanted {
		return err
	}
	if err := r.home.Record(ctx, journal.Planning, 0, journal.Detail{Message: "planning: " + text.Line(settings.Goal, 200), Run: r.run.ID}); err != nil {
		return err
	}
	drafts, err := planner.Plan(ctx, r.run, settings, r.opts.Executor)
	if err != nil {
		return err
	}
	return r.home.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.AddDrafts(drafts)
		return err
	})
}

// end closes the run, and records how it has left its tasks.
func (r *runner) end(ctx context.Context, ending report.Summary) (*report.Summary, error) {
	ending.USD = r.run.USD()
	summary, summaryErr := report.Summarize(context.WithoutCancel(ctx), r.home, ending, r.run.Touched())
	kind, id := journal.SessionEnded, task.ID(0)
	detail := journal.Detail{Message: fmt.Sprintf("run %d ended", r.run.ID), Run: r.run.ID}
	switch pause := ending.Pause; {
	case pause != nil:
		kind, id, detail.Message = journal.SessionPaused, pause.TaskID, fmt.Sprintf("%s: %s", pause.Reason, pause.Detail)
	case ctx.Err() != nil:
		detail.Message, detail.Cut = detail.Message+": "+context.Cause(ctx).Error(), journal.Stopped
	case ending.Stopped:
		detail.Message, detail.Cut = detail.Message+": belay stop asked for it", journal.Stopped
	}
	err := r.home.Update(ctx, func(tx *store.Tx) error {
		if err := r.enlist(tx, 0); err != nil {
			return err
		}
		// An attempt whose end could not be recorded is left to recovery, and so is its run.
		if unended, err := tx.UnendedAttempts(); err != nil || len(unended) > 0 {
			return err
		}
		if err := tx.EndRun(r.run.ID, ending.Pause); err != nil {
			return err
		}
		if err := summary.Write(tx); err != nil {
			return err
		}
		return tx.Record(kind, id, detail)
	})
	if ending.Pause != nil {
		crash.At(crash.PauseRecorded)
	}
	return summary, errors.Join(err, summaryErr)
}

// Fail records the error that has stopped a run, for those who were not there to see it.
func Fail(ctx context.Context, h *home.Home, settings *config.Config, id task.RunID, cause error) error {
	why := text.Head(settings.Masker().Mask(cause.Error()), 4000)
	return h.Update(ctx, func(tx *store.Tx) error {
		if err := tx.FailRun(id, why); err != nil {
			return err
		}
		return tx.Record(journal.SessionFailed, 0, journal.Detail{Message: fmt.Sprintf("run %d failed: %s", id, why), Run: id})
	})
}
