package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proposal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// round is one look at the forge for one project, and all that follows from it.
type round struct {
	Handler
	opts     Options
	observer Observer
	settings *config.Config
	repo     *git.Repo
	forge    proposal.Destination
	// writers and bases remember the forge's and the remote's answers for this round.
	writers map[forge.Login]bool
	bases   map[string]record.Side
	self    func() (forge.Login, error)
	// quiet counts the pull requests whose version has not changed.
	quiet int
	// paused says why a task's run has paused.
	paused map[task.ID]task.PauseReason
	// failures do not end the round, unless the forge is down.
	failures error
}

func (h Handler) round(ctx context.Context, opts Options, observer Observer, outcome *Outcome) error {
	before, err := h.live(ctx)
	if err != nil || len(before) == 0 && h.Home.Dir.Feature() != "" {
		return err
	}
	r := &round{Handler: h, opts: opts, observer: observer}
	r.writers, r.bases, r.paused = map[forge.Login]bool{}, map[string]record.Side{}, map[task.ID]task.PauseReason{}
	if err := r.open(ctx); err != nil {
		return err
	}
	events, stop := h.Runs.Announce(ctx, r.settings, observer.Event)
	r.steps(ctx, events)
	return errors.Join(r.failures, stop(), r.describe(context.WithoutCancel(ctx), before, outcome))
}

func (r *round) open(ctx context.Context) (err error) {
	if r.settings, err = r.BeginChange(ctx); err != nil {
		return err
	}
	if err := r.settings.Team.Ready(); err != nil {
		return err
	}
	if r.repo, err = r.Home.Dir.Checkout(ctx); err != nil {
		return err
	}
	branch, err := r.repo.Branch(ctx)
	if err != nil {
		return err
	}
	r.forge, err = r.PullRequests.Destination(ctx, r.repo, r.settings, branch)
	r.self = sync.OnceValues(func() (forge.Login, error) { return r.forge.Self(ctx) })
	return err
}

// steps first sends what an earlier round has left unsent, so that the forge is read as belay has left it.
func (r *round) steps(ctx context.Context, events func(journal.Event)) {
	for _, step := range []func(context.Context) error{r.publish, r.answer, r.takeIssues, r.follow, r.work, r.answer} {
		// A run listens by itself, and leaves no listener behind.
		r.Home.Store.Listen(events)
		if !r.goesOn(ctx, step(ctx)) {
			break
		}
	}
	r.Home.Store.Listen(nil)
}

// goesOn notes a failure, and reports whether the round can go on.
func (r *round) goesOn(ctx context.Context, err error) bool {
	r.failures = errors.Join(r.failures, err)
	return ctx.Err() == nil && !forge.IsDown(r.failures)
}

func (h Handler) live(ctx context.Context) ([]*record.Proposed, error) {
	return store.Read(ctx, h.Home.Store, (*store.Tx).LiveProposed)
}

func (r *round) tasksOf(ctx context.Context, p *record.Proposed) ([]*record.Task, error) {
	return store.Read(ctx, r.Home.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.ProposedOn(p.Branch) })
}

// eachLive calls fn for each branch that work still goes to, with its tasks. A failure holds up no other.
func (r *round) eachLive(ctx context.Context, fn func(*record.Proposed, []*record.Task) error) error {
	live, err := r.live(ctx)
	for _, p := range live {
		tasks, err := r.tasksOf(ctx, p)
		if err == nil && len(tasks) > 0 {
			err = fn(p, tasks)
		}
		if !r.goesOn(ctx, err) {
			break
		}
	}
	return err
}

func (r *round) change(ctx context.Context, p *record.Proposed, change func(*record.Proposed)) error {
	change(p)
	return r.Home.Update(ctx, func(tx *store.Tx) error { return tx.ChangeProposed(p.Branch, change) })
}

func (r *round) note(ctx context.Context, format string, args ...any) error {
	return r.Home.Record(ctx, journal.Watched, 0, journal.Detail{Message: fmt.Sprintf(format, args...)})
}

// counts reports whether somebody's words may reach an agent.
func (r *round) counts(ctx context.Context, who forge.Login) (bool, error) {
	if slices.Contains(r.settings.Watch.Bots, string(who)) {
		return true, nil
	}
	return r.mayWrite(ctx, who)
}

func (r *round) mayWrite(ctx context.Context, who forge.Login) (bool, error) {
	if may, known := r.writers[who]; known || who == "" {
		return may, nil
	}
	may, err := r.forge.MayWrite(ctx, who)
	if err == nil {
		r.writers[who] = may
	}
	return may, err
}

// describe adds to outcome the pull requests that were open before the round, and those that are now.
func (r *round) describe(ctx context.Context, before []*record.Proposed, outcome *Outcome) error {
	now, err := r.live(ctx)
	if err != nil {
		return err
	}
	described := map[string]bool{}
	for _, was := range slices.Concat(before, now) {
		tasks, err := r.tasksOf(ctx, was)
		if err != nil {
			return err
		} else if described[was.Branch] || len(tasks) == 0 {
			continue
		}
		described[was.Branch] = true
		p := tasks[0].Proposed
		if p.PullRequest != nil {
			outcome.PullRequests = append(outcome.PullRequests, Followed{*p.PullRequest, p.Seen.Waits})
		}
		for _, t := range tasks {
			if why := r.paused[t.ID]; why != "" && t.Status == task.Pending {
				outcome.NeedPerson = append(outcome.NeedPerson, Stuck{t.ID, r.Home.Dir.Feature(), t.Status, "paused (" + string(why) + ")"})
			} else if p.Live() && needsPerson(t) {
				outcome.NeedPerson = append(outcome.NeedPerson, Stuck{t.ID, r.Home.Dir.Feature(), t.Status, t.Outcome()})
			}
		}
	}
	return nil
}
