package project

import (
	"context"
	"errors"

	"github.com/belay-run/belay/internal/awake"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/run"
	"github.com/belay-run/belay/internal/store"
)

// Run works through the project's tasks. The summary is nil if it never started.
func (p *Project) Run(ctx context.Context, opts run.Options, observer run.Observer) (*Summary, error) {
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

// LastMode is the flags that make belay run go on in the latest run's mode.
func (p *Project) LastMode(ctx context.Context) (string, error) {
	stored, err := store.Read(ctx, p.home.Store, (*store.Tx).Settings)
	return stored[run.LastMode], err
}
