// Package run is the one loop that takes a project's tasks through the
// pipeline, and the recovery from a run that was killed. It emits events and
// never prints.
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
)

type runner struct {
	*home.Home
	Options
	observer Observer
	// checkout is the project's own working tree. It is nil in a directory that is no repository.
	checkout *git.Repo
	// approvals is the ledger of that repository.
	approvals *approval.Ledger
	// target is the branch that new tasks are merged into.
	target string
	queue  mergequeue.Queue
	// gitConfig is git's settings as the run began, in a project that is a repository.
	gitConfig git.Config
	// starting lets only a few tasks get their worktrees at a time, so that the
	// first are at work while the others still wait for the disk.
	starting *semaphore.Weighted
	// startsTasks says that the run has work for an agent, and so a mode.
	startsTasks bool
	// checked is the settings that the last preflight passed.
	checked string
	// mu guards the outcome's tasks and cost, and usersPaths.
	mu      sync.Mutex
	outcome Outcome
	// usersPaths had changes before the first task in a shared tree began.
	usersPaths map[text.Raw]bool
}

func (r *runner) spending() *float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.outcome.USD
}

func (r *runner) touch(id task.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.outcome.Touched, id) {
		r.outcome.Touched = append(r.outcome.Touched, id)
	}
}

// Run works through the project's tasks until none can run, a person is
// needed, or ctx ends.
func Run(ctx context.Context, h *home.Home, opts Options, observer Observer) (Outcome, error) {
	r := &runner{Home: h, Options: opts, observer: observer, queue: mergequeue.New(), starting: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))}
	err := h.AsRunner(ctx, func() error {
		h.Store.Listen(observer.Event)
		defer h.Store.Listen(nil)
		return r.run(ctx)
	})
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		err = nil
	}
	r.outcome.Interrupted = ctx.Err() != nil
	return r.outcome, err
}

func (r *runner) run(ctx context.Context) error {
	settings, pause, err := r.prepare(ctx)
	if err != nil {
		return err
	}
	tag := proc.NewTag()
	err = r.Update(ctx, func(tx *store.Tx) (err error) {
		if r.outcome.ID, err = tx.StartRun(tag); err != nil {
			return err
		}
		if err := r.recordMode(tx); err != nil {
			return err
		}
		message := fmt.Sprintf("run %d started with %s", r.outcome.ID, settings.Provider)
		if r.Session != nil {
			message = fmt.Sprintf("run %d started as an interactive session", r.outcome.ID)
		}
		return tx.Record(journal.SessionStarted, 0, journal.Detail{Message: message, Run: r.outcome.ID})
	})
	if err != nil {
		return err
	}
	crash.At(crash.RunRecorded)
	ctx = proc.WithTag(ctx, tag)
	if pause == nil {
		if r.Reopen {
			_, err = r.attempt(ctx, &job{id: r.Only, streak: &streak{}}, settings)
		} else {
			pause, err = r.takeTasks(ctx, settings)
		}
	}
	if err != nil && ctx.Err() == nil {
		err = errors.Join(err, Fail(ctx, r.Home, settings, r.outcome.ID, err))
	}
	// The run is closed whether or not it failed.
	return errors.Join(err, r.end(ctx, pause))
}

// Fail records the error that has stopped a run, for those who were not there to see it.
func Fail(ctx context.Context, h *home.Home, settings *config.Config, id task.RunID, cause error) error {
	why := text.Head(transcript.NewMasker(os.Environ(), settings.Secrets()...).Mask(cause.Error()), 4000)
	return h.Update(ctx, func(tx *store.Tx) error {
		if err := tx.FailRun(id, why); err != nil {
			return err
		}
		return tx.Record(journal.SessionFailed, 0, journal.Detail{Message: fmt.Sprintf("run %d failed: %s", id, why), Run: id})
	})
}

// recordMode lets a later run go on in this one's mode.
func (r *runner) recordMode(tx *store.Tx) error {
	if !r.startsTasks {
		return nil
	}
	if err := tx.SetMode(r.outcome.ID, r.RunMode, r.GoesOn == 0 && r.Only == 0); err != nil {
		return err
	}
	return tx.Enlist(r.outcome.ID, r.Only)
}

// enlist puts tasks that were added during the run on its list: one or, for 0, all that it was for.
func (r *runner) enlist(tx *store.Tx, id task.ID) error {
	if !r.startsTasks {
		return nil
	}
	return tx.Enlist(r.outcome.ID, cmp.Or(id, r.Only))
}

func (r *runner) takeTasks(ctx context.Context, settings *config.Config) (*task.Pause, error) {
	if pause, err := r.finishAside(ctx, settings); pause != nil || err != nil {
		return pause, err
	}
	if err := r.Dir.Protect(ctx, r.checkout); err != nil {
		return nil, err
	}
	if err := r.branchOff(ctx); err != nil {
		return nil, err
	}
	if err := r.tidy(ctx, settings); err != nil {
		return nil, err
	}
	if err := r.settleSessions(ctx); err != nil {
		return nil, err
	}
	if err := r.planIfEmpty(ctx, settings); err != nil {
		return nil, err
	}
	pause, err := r.loop(ctx)
	if pause != nil || err != nil || ctx.Err() != nil {
		return pause, err
	}
	// A worker that was given up for dead may have come back since.
	if err := r.tidied(ctx, r.sweepFleet(ctx, settings)); err != nil {
		return nil, err
	}
	return r.comeHome(ctx, 0)
}

// prepare recovers from a killed run, and changes nothing else unless this one can start.
func (r *runner) prepare(ctx context.Context) (settings *config.Config, pause *task.Pause, err error) {
	if settings, err = r.Config(ctx); err != nil {
		return nil, nil, err
	}
	if err := errors.Join(settings.With(r.Settings...), r.Store.Verify(ctx)); err != nil {
		return nil, nil, err
	}
	if err := r.openRepository(ctx); err != nil {
		return nil, nil, err
	}
	if r.checkout != nil {
		if r.gitConfig, err = r.checkout.Config(ctx); err != nil {
			return nil, nil, err
		}
	}
	if pause, err = r.recoverRuns(ctx, settings); err != nil {
		return nil, nil, err
	}
	if err := r.ownSettings(ctx, settings); err != nil {
		return nil, nil, err
	}
	if err := r.placeRun(settings); err != nil {
		return nil, nil, err
	}
	if err := r.checkOnly(ctx); err != nil {
		return nil, nil, err
	}
	if err := r.aim(ctx); err != nil {
		return nil, nil, err
	}
	next, err := r.next(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	plans, err := r.wantsPlan(ctx, settings)
	if err != nil {
		return nil, nil, err
	}
	r.startsTasks = (next != nil || plans) && !r.Reopen && r.Session == nil
	var warnings []Finding
	if (next != nil || plans) && pause == nil {
		if warnings, err = r.preflight(ctx, settings); err != nil {
			return nil, nil, err
		}
	} else if r.checkout == nil {
		warnings = []Finding{NoRepository()}
	}
	if err := r.Configure(ctx, r.Settings); err != nil {
		return nil, nil, err
	}
	r.observer.Starting(r.Options, settings, warnings)
	return settings, pause, nil
}

// openRepository finds the project's working tree, if it has one, and the ledger of approvals.
func (r *runner) openRepository(ctx context.Context) (err error) {
	if r.checkout, err = r.Dir.Repo(ctx); err != nil {
		return err
	}
	r.approvals, err = r.Approvals(ctx, r.checkout)
	return err
}

// ownSettings applies those of the task that the run starts with.
func (r *runner) ownSettings(ctx context.Context, settings *config.Config) error {
	t, err := r.next(ctx, nil)
	if r.Only != 0 {
		t, err = r.Task(ctx, r.Only)
	}
	if t == nil || err != nil {
		return err
	}
	return settings.WithOwn(t.Settings)
}

// checkOnly explains why the one task that was asked for cannot run.
func (r *runner) checkOnly(ctx context.Context) error {
	if r.Only == 0 {
		return nil
	}
	if r.Reopen {
		t, err := r.Task(ctx, r.Only)
		if err != nil {
			return err
		}
		return r.checkReopen(ctx, t)
	}
	return r.Store.View(ctx, func(tx *store.Tx) error {
		t, err := tx.Task(r.Only)
		if err != nil {
			return err
		}
		if t.Status != task.Pending {
			return fault.Refused.Errorf("task %d is %s; run it again with: belay task reset %[1]d", t.ID, t.Outcome())
		}
		waits, err := tx.WaitsFor(t.ID)
		if err == nil && len(waits) > 0 {
			err = fault.Refused.Errorf("task %d waits for task %s; see it with: belay task show %d", t.ID, task.Join(waits, ", "), waits[0])
		}
		return err
	})
}

func (r *runner) end(ctx context.Context, pause *task.Pause) error {
	r.outcome.Pause = pause
	err := r.Update(ctx, func(tx *store.Tx) error {
		if err := r.enlist(tx, 0); err != nil {
			return err
		}
		// An attempt whose end could not be recorded is left to recovery.
		if unended, err := tx.UnendedAttempts(); err != nil || len(unended) > 0 {
			return err
		}
		if err := tx.EndRun(r.outcome.ID, pause); err != nil {
			return err
		}
		if pause != nil {
			return tx.Record(journal.SessionPaused, pause.TaskID, journal.Detail{Message: pause.Reason + ": " + pause.Detail, Run: r.outcome.ID})
		}
		detail := journal.Detail{Message: fmt.Sprintf("run %d ended", r.outcome.ID), Run: r.outcome.ID}
		if ctx.Err() != nil {
			detail.Message, detail.Cut = detail.Message+": "+context.Cause(ctx).Error(), journal.Stopped
		} else if r.outcome.Stopped {
			detail.Message, detail.Cut = detail.Message+": belay stop asked for it", journal.Stopped
		}
		return tx.Record(journal.SessionEnded, 0, detail)
	})
	if pause != nil {
		crash.At(crash.PauseRecorded)
	}
	return err
}
