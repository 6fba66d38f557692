package engine

import (
	"context"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine/pipeline"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/workspace"
)

// admitBeside returns the scheduler's way to admit a task that belay do has handed to the run.
// Whatever the run's mode, that task gets a worktree, and is merged into the user's branch.
func (r *runner) admitBeside(attempts *pipeline.Pipeline) func(context.Context, *record.Task) (*pipeline.Pipeline, pipeline.Job, error) {
	return func(ctx context.Context, t *record.Task) (_ *pipeline.Pipeline, job pipeline.Job, err error) {
		beside, err := r.besideRunner(ctx, t)
		if fault.KindOf(err) == fault.Usage {
			return nil, job, task.BadSettings.Pausef(t.ID, "%v", err).ThenRun()
		} else if err != nil {
			return nil, job, err
		}
		job = pipeline.Job{Task: t.ID, Isolation: task.OwnWorktree}
		if job.Settings, err = beside.admit(ctx, t, false); err != nil {
			return nil, job, err
		}
		target := beside.preflight.Target
		job.From, err = r.settledTip(ctx, target)
		own := &pipeline.Pipeline{Run: r.run, Workspaces: workspace.NewManager(beside.opts.RunMode, target, ""), Queue: attempts.Queue, Notice: r.notice}
		return own, job, err
	}
}

// besideRunner returns r in the mode for t. A run in a sandbox never lets it onto the host.
func (r *runner) besideRunner(ctx context.Context, t *record.Task) (*runner, error) {
	mode := task.RunMode{Isolation: task.OwnWorktree, Jobs: 1, Executor: r.opts.Executor, OneOff: true}
	if kind := t.Settings[string(config.ExecutorKind)]; kind != "" {
		if err := mode.Executor.UnmarshalText([]byte(kind)); err != nil {
			return nil, err
		}
	}
	target, err := workspace.Target(ctx, r.home, r.run.Checkout)
	beside := *r
	beside.opts.RunMode, beside.opts.Propose = mode, ""
	beside.preflight = &preflight.Run{Run: r.run, Mode: mode, Target: target}
	return &beside, err
}

// settledTip is where branch stood before an unfinished task began to commit on it, or "" if none has.
func (r *runner) settledTip(ctx context.Context, branch string) (git.OID, error) {
	open, err := store.Read(ctx, r.home.Store, (*store.Tx).OpenTasks)
	for _, t := range open {
		if t.LiesInPlace() && t.Work.Branch == branch {
			return t.Work.Base, nil
		}
	}
	return "", err
}
