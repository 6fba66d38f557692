package engine

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine/notice"
	"github.com/belay-run/belay/internal/engine/scheduler"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proposal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// admit reads the settings afresh for t, and returns a [*task.Pause] if it must not start. idle says that no task is running.
func (r *runner) admit(ctx context.Context, t *record.Task, idle bool) (*config.Config, error) {
	if pause := r.needsSandbox(t); pause != nil {
		return nil, pause
	}
	if err := r.catchUp(ctx, t); err != nil {
		return nil, err
	}
	settings, err := r.settingsFor(ctx, t)
	if fault.KindOf(err) == fault.Usage {
		return nil, task.BadSettings.Pausef(0, "%v", err).ThenRun(task.Doctor.With().To("check them"))
	} else if err != nil {
		return nil, err
	}
	if _, left := r.run.Budget.Left(); !left {
		return nil, scheduler.OverBudget(r.run)
	}
	pushes := settings.Review.Enabled || r.opts.Isolation.Merges() && settings.Requirement() == config.RequirePushed
	if err := notice.Admit(ctx, r.run, pushes); err != nil {
		return nil, err
	}
	// The way was cleared for the tasks that are running, and none of them leaves anything in it.
	// The work for a pull request never touches the checkout, unless that is a feature's.
	if idle && (!t.Proposed.Live() || r.home.Dir.Feature() != "") {
		if err := r.checkout.MakeWay(ctx, t, settings); err != nil {
			return nil, err
		}
	}
	if err := r.checkout.AwaitResult(ctx, t, r.targetOf(t)); err != nil {
		return nil, err
	}
	if err := r.checkout.AwaitDependencies(ctx, t); err != nil || settings.Review.Enabled {
		return settings, err
	}
	// Without a gate, the agent's pushes could carry commits that another gate holds back. A sandbox's are held all the same.
	if r.opts.Executor == task.Host {
		if err := r.checkout.AwaitOtherGates(ctx, t.ID); err != nil {
			return nil, err
		}
	}
	if inherited, err := r.checkout.InheritGate(ctx, t.ID); !inherited || err != nil {
		return settings, err
	}
	// The inherited reviewer has to pass the same checks as any other.
	if t, err = r.home.Task(ctx, t.ID); err != nil {
		return nil, err
	}
	return r.admit(ctx, t, false)
}

// targetOf is the branch that t would be merged into, or "" if it works in place.
func (r *runner) targetOf(t *record.Task) string {
	if t.Proposed.Live() {
		return t.Proposed.Branch
	}
	return cmp.Or(r.opts.Propose, r.preflight.Target)
}

// catchUp lets a task that belongs to a pull request start from what its remote branch has now.
func (r *runner) catchUp(ctx context.Context, t *record.Task) error {
	if !t.Proposed.Live() || t.Work.Open || r.run.Checkout == nil {
		return nil
	}
	settings, err := r.home.Config(ctx)
	if err != nil {
		return err
	}
	if err = proposal.CatchUp(ctx, r.home, r.run.Checkout, settings.Forge, t.Proposed); err == nil || ctx.Err() != nil {
		return err
	}
	return task.BranchBehind.Pausef(t.ID, "task %d is for the branch %s, which could not be brought up to date: %v", t.ID, t.Proposed.Branch, err).ThenRun()
}

// readSettings saves asking git for a team's file where the run began without one, and the checkout has gained none since.
func (r *runner) readSettings(ctx context.Context, t *record.Task) (*config.Config, error) {
	checkout := r.run.Checkout
	if checkout != nil && !r.hasTeamFile && !t.Proposed.Live() && !t.Work.Open {
		if _, err := os.Lstat(checkout.Path(config.TeamFileName)); errors.Is(err, fs.ErrNotExist) {
			checkout = nil
		}
	}
	return r.home.ConfigFor(ctx, checkout, t, r.targetOf(t))
}

func (r *runner) settingsFor(ctx context.Context, t *record.Task) (*config.Config, error) {
	settings, err := r.readSettings(ctx, t)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(settings.Team.Ready(), settings.WithOwn(t.Settings)); err != nil {
		return nil, err
	}
	_, err = r.preflight.Check(ctx, settings)
	return settings, err
}

// needsSandbox pauses rather than let a task that was given a sandbox, or last ran in one, run on the host unasked.
func (r *runner) needsSandbox(t *record.Task) *task.Pause {
	kind := t.Settings[string(config.ExecutorKind)]
	if t.Place.Executor != task.Host {
		kind = t.Place.Executor.String()
	}
	// A run that goes on in an earlier one's mode was not itself told to use the host.
	asked := r.opts.ExecutorGiven && r.opts.GoesOn == 0
	if kind == "" || r.opts.Executor != task.Host || asked || t.Work.Open {
		return nil
	}
	return task.NeedsSandbox.Pausef(t.ID, "task %d was started with --executor %s, and this run is on the host", t.ID, kind).
		Offer(task.RunOn.With(kind).To("go on as it began"), task.RunOn.With(task.Host.String()).To("or on the host"))
}
