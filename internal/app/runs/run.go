// Package runs starts and stops runs: of the task list, of one prompt, of a session, or of one review.
package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/awake"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/outage"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/tasklist"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/wallclock"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct {
	app.Base
	Tasks        Tasks
	PullRequests PullRequests
	// Serve answers the tasks that ask for their work to be saved, until stop is called.
	Serve func(context.Context) (stop func() error)
}

// Tasks adds the tasks of a plan, removes one that could not start, and stops one that another run has.
type Tasks interface {
	AddAll(ctx context.Context, drafts []tasklist.Draft) ([]*record.Task, error)
	Stop(ctx context.Context, id task.ID) (*record.Task, error)
	Remove(ctx context.Context, id task.ID) (*record.Task, error)
}

// PullRequests comes before and after a run: Begin and Finish for one with --pr, and the others for any task that belongs to a pull request.
type PullRequests interface {
	Begin(ctx context.Context) (branch, base string, err error)
	Finish(ctx context.Context, branch, base string, summary *report.Summary) error
	Refresh(ctx context.Context) error
	Update(ctx context.Context, branches []string) ([]forge.Opened, error)
}

// Run works through the project's tasks, and gives their pull requests what has come of that. The summary is nil if it never started.
func (h Handler) Run(ctx context.Context, opts engine.Options, observer engine.Observer) (summary *report.Summary, err error) {
	opts.HasDeadline = !opts.Until.IsZero()
	if opts.PullRequest {
		if opts.Isolation == task.SharedTree {
			return nil, fault.Usage.Errorf("--pr needs a branch for each task; leave out --shared-tree")
		}
		opts.Isolation = cmp.Or(opts.Isolation, task.OwnWorktree)
		if opts.Propose, opts.ProposeFor, err = h.PullRequests.Begin(ctx); err != nil {
			return nil, err
		}
		crash.At(crash.ProposalRecorded)
	}
	if err := app.MayChange(h.Home.Dir); err != nil {
		return nil, err
	}
	if !opts.OneOff && opts.Session == nil {
		if err := h.PullRequests.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	if summary, err = h.runTasks(ctx, opts, observer); err != nil || summary.Interrupted {
		return summary, err
	}
	h.Home.Store.Listen(observer.Event)
	defer h.Home.Store.Listen(nil)
	return summary, h.propose(h.outlastingRemotes(ctx, opts, summary.Run), opts, summary)
}

// propose opens the pull request of a run with --pr, and adds to those that the run's tasks belong to.
func (h Handler) propose(ctx context.Context, opts engine.Options, summary *report.Summary) error {
	if opts.PullRequest {
		if err := h.PullRequests.Finish(ctx, opts.Propose, opts.ProposeFor, summary); err != nil {
			return err
		}
	}
	live, err := store.Read(ctx, h.Home.Store, (*store.Tx).LiveProposed)
	if err != nil || opts.OneOff || opts.Session != nil {
		return err
	}
	var branches []string
	for _, p := range live {
		if opts.Only == 0 || slices.ContainsFunc(summary.Tasks, func(row report.Row) bool { return row.ProposedOn == p.Branch }) {
			branches = append(branches, p.Branch)
		}
	}
	opened, err := h.PullRequests.Update(ctx, branches)
	if len(opened) == 0 {
		return err
	}
	summary.PullRequest = cmp.Or(summary.PullRequest, &opened[0])
	repo, repoErr := h.Home.Dir.Checkout(ctx)
	if repoErr == nil {
		repoErr = summary.CountPushed(ctx, repo)
	}
	return errors.Join(err, repoErr, h.Home.Update(ctx, summary.Write))
}

// outlastingRemotes returns a context in which git waits for a remote that is down, as it does during the run.
func (h Handler) outlastingRemotes(ctx context.Context, opts engine.Options, run task.RunID) context.Context {
	remotes := outage.NewBoard(h.Home, opts.Policy, transcript.Masker{}.Mask, nil)
	return remotes.Retrying(ctx, func(ctx context.Context, o record.Outage) error {
		if !opts.Until.IsZero() && o.Until.After(opts.Until) {
			return errors.New(o.String())
		}
		if err := h.Home.Record(ctx, journal.SessionWaiting, 0, outage.Waiting(o, run)); err != nil {
			return err
		}
		wallclock.SleepUntil(ctx, o.Until)
		return context.Cause(ctx)
	})
}

func (h Handler) runTasks(ctx context.Context, opts engine.Options, observer engine.Observer) (*report.Summary, error) {
	switch {
	case opts.MaxFailures < 1:
		return nil, fault.Usage.Errorf("--max-failures must be 1 or more")
	case opts.Jobs < 1 || opts.Jobs > config.MaxJobs:
		return nil, fault.Usage.Errorf("-j must be from 1 to %d", config.MaxJobs)
	case opts.RetryWait < 0 || opts.TaskTimeout < 0 || !(opts.Limit.USD >= 0) || opts.Limit.Tokens < 0:
		return nil, fault.Usage.Errorf("--retry-wait, --task-timeout, --cost-limit and --token-limit cannot be negative")
	}
	if opts.Session == nil {
		defer awake.Hold(ctx)()
	}
	opts.By = h.Actor
	notices := &notifier{Observer: observer, ctx: context.WithoutCancel(ctx), home: h.Home.As("")}
	stop := h.Serve(ctx)
	summary, err := engine.Run(ctx, h.Home, opts, notices)
	err = errors.Join(err, stop())
	if summary == nil {
		return nil, err
	}
	return summary, errors.Join(err, notices.end(summary, err))
}

// Unfinished returns the run that the next one continues: one that left a task unfinished or a pull
// request unopened. Its id is 0 if there is none. only is the one task to run, or 0.
func (h Handler) Unfinished(ctx context.Context, only task.ID) (store.Run, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) (store.Run, error) {
		unfinished, err := tx.UnfinishedRun(only)
		if err != nil || unfinished.ID != 0 {
			return unfinished, err
		}
		stored, err := tx.Settings()
		if err != nil || stored[app.ProposedBranch] == "" {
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
func (h Handler) LastMode(ctx context.Context) (task.RunMode, error) {
	last, err := store.Read(ctx, h.Home.Store, (*store.Tx).LastListRun)
	if last.Mode == nil {
		return engine.Defaults().RunMode, err
	}
	return *last.Mode, err
}
