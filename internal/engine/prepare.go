package engine

import (
	"context"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/gate/keeper"
	"github.com/belay-run/belay/internal/outage"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/workspace"
	"github.com/belay-run/belay/internal/workspace/obstacle"
)

// prepare recovers from a killed run, and changes nothing else unless this one can start.
func (r *runner) prepare(ctx context.Context) (settings *config.Config, pause *task.Pause, err error) {
	if settings, err = r.open(ctx); err != nil {
		return nil, nil, err
	}
	if err := clearAfterPowerCut(ctx, r.home, r.run.Checkout); err != nil {
		return nil, nil, err
	}
	if pause, err = recoverRuns(ctx, r.run, settings); err != nil {
		return nil, nil, err
	}
	if pause == nil {
		if err := clearAfterGit(ctx, r.home, settings, r.run.Checkout); err != nil {
			return nil, nil, err
		}
	}
	r.run.Attended, r.run.LogLine, r.run.Observe = r.opts.Session != nil, r.opts.LogLine, r.observer.Progress
	r.run.TaskTimeout, r.run.Budget.Limit, r.run.Budget.Jobs = r.opts.TaskTimeout, r.opts.Limit, r.opts.Jobs
	next, err := r.chooseMode(ctx, settings)
	if err != nil {
		return nil, nil, err
	}
	r.run.Fence = fence.New(ctx, r.home.Dir, settings, r.run.Checkout, r.run.GitConfig, r.opts.NoFence)
	r.run.Fence.Sandboxed = r.opts.Executor != task.Host
	plans, err := r.wantsPlan(ctx, settings)
	if err != nil {
		return nil, nil, err
	}
	hasWork := next != nil || plans
	r.startsTasks = hasWork && !r.opts.Reopen && !r.run.Attended
	if err := settings.Team.Ready(); err != nil && (hasWork || r.opts.Reopen) {
		return nil, nil, err
	}
	var warnings []preflight.Finding
	if hasWork && pause == nil {
		if warnings, err = r.preflight.Check(ctx, settings); err != nil {
			return nil, nil, err
		}
	} else if r.run.Checkout == nil {
		warnings = []preflight.Finding{preflight.NoRepository()}
	}
	if err := r.home.As(r.opts.By).Configure(ctx, r.opts.Settings); err != nil {
		return nil, nil, err
	}
	if !r.run.Attended && !r.opts.Reopen {
		waits, err := r.openOutages(ctx, settings)
		if err != nil {
			return nil, nil, err
		}
		warnings = append(warnings, waits...)
	}
	r.observer.Starting(r.opts, settings, r.run.Fence.State, warnings)
	return settings, pause, nil
}

// openOutages takes over what earlier runs were waiting for, and returns a warning for each.
func (r *runner) openOutages(ctx context.Context, settings *config.Config) (warnings []preflight.Finding, err error) {
	if r.opts.TryNow {
		if err := r.home.Update(ctx, (*store.Tx).ForgetOutages); err != nil {
			return nil, err
		}
	}
	stored, err := store.Read(ctx, r.home.Store, (*store.Tx).Outages)
	r.run.Outages = outage.NewBoard(r.home, r.opts.Policy, settings.Masker().Mask, stored)
	for _, o := range stored {
		warnings = append(warnings, preflight.Finding{Name: "outage", Level: preflight.Warning, Detail: o.String() + "; to try it now: belay run --try-now"})
	}
	return warnings, err
}

// open reads the settings and finds the repository.
func (r *runner) open(ctx context.Context) (settings *config.Config, err error) {
	if err := r.home.Store.Verify(ctx); err != nil {
		return nil, err
	}
	if r.run, err = attempt.OpenRun(ctx, r.home); err != nil {
		return nil, err
	}
	var only *record.Task
	if r.opts.Only != 0 {
		if only, err = r.home.Task(ctx, r.opts.Only); err != nil {
			return nil, err
		}
		// The settings of a pull request's task are known once its base has been fetched.
		if only.Proposed.Live() && !only.Work.Open && !r.opts.Reopen {
			only = nil
		}
	}
	if settings, err = r.home.ConfigFor(ctx, r.run.Checkout, only, ""); err != nil {
		return nil, err
	}
	r.hasTeamFile = settings.Team.Names != nil || settings.Team.IsBroken()
	if err := settings.With(r.opts.Settings...); err != nil {
		return nil, err
	}
	r.checkout = obstacle.Checkout{Run: r.run, SetsAside: r.opts.KeepGoing}
	if r.run.Checkout != nil {
		r.run.GitConfig, err = r.run.Checkout.Config(ctx)
	}
	return settings, err
}

// chooseMode settles where tasks run and what they are merged into. It returns the task that can run first, if any.
func (r *runner) chooseMode(ctx context.Context, settings *config.Config) (*record.Task, error) {
	next, err := store.Read(ctx, r.home.Store, func(tx *store.Tx) (*record.Task, error) { return tx.NextTask(r.opts.Only, nil) })
	first := next
	if err == nil && r.opts.Only != 0 {
		first, err = r.home.Task(ctx, r.opts.Only)
	}
	if err == nil && first != nil {
		err = settings.WithOwn(first.Settings)
	}
	if err != nil {
		return nil, err
	}
	if err := preflight.ChooseExecutor(r.home.Dir, settings, &r.opts.RunMode, r.opts.Reopen); err != nil {
		return nil, err
	}
	if r.opts.Only != 0 {
		if err := r.checkOnly(ctx, first); err != nil {
			return nil, err
		}
	}
	// The target is fixed now, so that it stays when the user switches branches.
	r.preflight = &preflight.Run{Run: r.run, Mode: r.opts.RunMode}
	if r.opts.Only != 0 && first.Proposed.Live() {
		r.preflight.Target = first.Proposed.Branch
	} else if r.opts.Isolation.Merges() {
		r.preflight.Target, err = workspace.Target(ctx, r.home, r.run.Checkout)
	}
	return next, err
}

// checkOnly explains why the one task that was asked for cannot run.
func (r *runner) checkOnly(ctx context.Context, t *record.Task) error {
	if r.opts.Reopen {
		if err := keeper.CheckReopen(ctx, r.run, t, r.opts.Overrule != nil); err != nil || r.opts.Confirm == nil {
			return err
		}
		listed, err := r.opts.Confirm(ctx, t)
		r.run.Listed = listed
		return err
	}
	if t.Status != task.Pending {
		return fault.Refused.Errorf("task %d is %s; run it again with: belay task reset %[1]d", t.ID, t.Outcome())
	}
	waits, err := store.Read(ctx, r.home.Store, func(tx *store.Tx) ([]task.ID, error) { return tx.WaitsFor(t.ID) })
	if err == nil && len(waits) > 0 {
		return fault.Refused.Errorf("task %d waits for task %s; see it with: belay task show %d", t.ID, task.Join(waits, ", "), waits[0])
	}
	return err
}
