package project

import (
	"context"
	"errors"

	"github.com/belay-run/belay/internal/awake"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/run"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Run works through the project's tasks. The summary is nil if it never started.
func (p *Project) Run(ctx context.Context, opts run.Options, observer run.Observer) (*Summary, error) {
	if opts.PullRequest {
		return p.runAndPropose(ctx, opts, observer)
	}
	return p.runTasks(ctx, opts, observer)
}

func (p *Project) runTasks(ctx context.Context, opts run.Options, observer run.Observer) (*Summary, error) {
	switch {
	case opts.MaxFailures < 1:
		return nil, fault.Usage.Errorf("--max-failures must be 1 or more")
	case opts.Jobs < 1 || opts.Jobs > config.MaxJobs:
		return nil, fault.Usage.Errorf("-j must be from 1 to %d", config.MaxJobs)
	case opts.RetryWait < 0 || opts.TaskTimeout < 0 || !(opts.CostLimit >= 0):
		return nil, fault.Usage.Errorf("--retry-wait, --task-timeout and --cost-limit cannot be negative")
	}
	if err := byPerson(p.home.Dir); err != nil {
		return nil, err
	}
	if opts.Session == nil {
		defer awake.Hold(ctx)()
	}
	steady := context.WithoutCancel(ctx)
	notices := &herald{Observer: observer, ctx: steady, project: p}
	outcome, err := run.Run(ctx, p.home, opts, notices)
	if outcome.ID == 0 && !outcome.Interrupted {
		return nil, err
	}
	summary, summaryErr := p.summarize(steady, outcome, opts.Only)
	return summary, errors.Join(err, summaryErr, notices.end(summary, err))
}

// Unfinished returns the run that the next one goes on from: that which has left a
// task unfinished or a pull request unopened. Its id is 0 if there is none. only is the one task to run, or 0.
func (p *Project) Unfinished(ctx context.Context, only task.ID) (store.Run, error) {
	return store.Read(ctx, p.home.Store, func(tx *store.Tx) (store.Run, error) {
		unfinished, err := tx.UnfinishedRun(only)
		if err != nil || unfinished.ID != 0 {
			return unfinished, err
		}
		stored, err := tx.Settings()
		if err != nil || stored[proposedBranch] == "" {
			return store.Run{}, err
		}
		last, err := tx.LastListRun()
		if err != nil || last.ID == 0 || !last.Mode.PullRequest {
			return store.Run{}, err
		}
		return last, nil
	})
}

// LastMode is the mode of the latest run of the project's list.
func (p *Project) LastMode(ctx context.Context) (task.RunMode, error) {
	last, err := store.Read(ctx, p.home.Store, (*store.Tx).LastListRun)
	if last.Mode == nil {
		return run.Defaults().RunMode, err
	}
	return *last.Mode, err
}
