package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/feedback"
	"github.com/belay-run/belay/internal/proposal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// work runs each task that is due, by itself, so that one which pauses holds up no other. Each run gives its pull request the result.
func (r *round) work(ctx context.Context) error {
	return r.eachLive(ctx, func(_ *record.Proposed, tasks []*record.Task) error {
		for _, t := range tasks {
			if t.Status != task.Pending || needsPerson(t) {
				continue
			}
			// A run that is going takes the task, or else the next round does.
			if _, running, err := r.Home.Dir.Runner(); running || err != nil {
				return err
			}
			if waits, err := store.Read(ctx, r.Home.Store, func(tx *store.Tx) ([]task.ID, error) { return tx.WaitsFor(t.ID) }); err != nil {
				return err
			} else if len(waits) > 0 {
				continue
			}
			if err := r.run(ctx, t.ID); err != nil {
				return fmt.Errorf("task %d: %w", t.ID, err)
			}
		}
		return nil
	})
}

func (r *round) run(ctx context.Context, id task.ID) (err error) {
	opts := r.opts.Run
	opts.Only, opts.Isolation = id, task.OwnWorktree
	var summary *report.Summary
	err = r.observer.Run(func(observer engine.Observer) (_ *report.Summary, err error) {
		summary, err = r.Runs.Run(ctx, opts, observer)
		return summary, err
	})
	// The next round has the task merge what a teammate has pushed meanwhile.
	if err != nil && !errors.Is(err, proposal.ErrBehind) {
		return err
	} else if summary == nil || summary.Pause == nil {
		return nil
	} else if summary.Pause.Reason == task.BadSettings {
		return fault.Usage.Errorf("%s", summary.Pause.Detail)
	}
	r.paused[id] = summary.Pause.Reason
	return nil
}

// needsPerson reports whether trying a task again, round after round, would only spend money.
func needsPerson(t *record.Task) bool {
	mayPass := t.Reason == "" || t.Reason == task.Interrupted || t.Reason == task.ProviderUnavailable
	return t.Status.NeedsPerson() || t.Status == task.Pending && (t.Stopped() || !mayPass)
}

// publish sends the results that are not in their pull requests yet. If a teammate has pushed first, the task is to merge that.
func (r *round) publish(ctx context.Context) error {
	return r.eachLive(ctx, func(p *record.Proposed, tasks []*record.Task) error {
		_, err := r.PullRequests.Update(ctx, []string{p.Branch})
		if !errors.Is(err, proposal.ErrBehind) || p.PullRequest == nil {
			return err
		}
		theirs, err := r.forge.Head.Tip(ctx, p.Branch)
		if err != nil {
			return err
		}
		l := look{Proposed: p, tasks: slices.DeleteFunc(tasks, func(t *record.Task) bool { return !p.Lacks(t) })}
		news := feedback.Round{Merge: theirs}
		return r.pass(ctx, l, news, r.roundsSpent(l, news))
	})
}
