// Package watch follows a forge: it makes tasks of labelled issues, passes on what happens to belay's pull requests, and merges them.
//
// Each step puts its intent on record or asks the forge what is there already, so a round can be cut off anywhere and repeated.
package watch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proposal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/wallclock"
)

// Handler runs belay watch on one project, for one actor.
type Handler struct {
	app.Base
	Tasks        Tasks
	Runs         Runs
	PullRequests PullRequests
	// EachFeature calls fn with the handler of each of the project's features.
	EachFeature func(ctx context.Context, fn func(Handler) error) error
}

// Tasks gives up the task of an issue that has been withdrawn.
type Tasks interface {
	Skip(ctx context.Context, id task.ID) (*record.Task, error)
}

// Runs runs a task, and sends notices.
type Runs interface {
	Run(ctx context.Context, opts engine.Options, observer engine.Observer) (*report.Summary, error)
	Announce(ctx context.Context, settings *config.Config, see func(journal.Event)) (listener func(journal.Event), stop func() error)
}

// PullRequests finds the forge, and pushes to it.
type PullRequests interface {
	Destination(ctx context.Context, repo *git.Repo, settings *config.Config, base string) (proposal.Destination, error)
	Update(ctx context.Context, branches []string) ([]forge.Opened, error)
	RecordState(ctx context.Context, p *record.Proposed, state forge.State) error
}

// Options are the flags of belay watch.
type Options struct {
	Label       string
	Merge, Once bool
	// Run is for each task's run.
	Run engine.Options
}

// Observer follows belay watch.
type Observer interface {
	Event(journal.Event)
	// Run shows the run that start makes.
	Run(start func(engine.Observer) (*report.Summary, error)) error
	// Failed tells of a round that is to be tried again at the given time.
	Failed(err error, again time.Time)
}

// Outcome is how the pull requests stand after the last round.
type Outcome struct {
	PullRequests []Followed `json:"pull_requests"`
	// NeedPerson are the tasks of those, and of issues, that belay cannot move on.
	NeedPerson []Stuck `json:"need_person"`
}

// Followed is a pull request that was open as the round began, or that it has opened.
type Followed struct {
	record.PullRequest
	// Waits says why it was not merged.
	Waits string `json:"waits,omitempty"`
}

// Stuck is a task that needs a person.
type Stuck struct {
	ID      task.ID     `json:"id"`
	Feature string      `json:"feature,omitempty"`
	Status  task.Status `json:"status"`
	Outcome string      `json:"outcome"`
}

// maxBackOff bounds the wait after rounds that have failed.
const maxBackOff = 15 * time.Minute

// Watch makes rounds until ctx ends, or just one. After the first, it outlasts whatever goes wrong.
func (h Handler) Watch(ctx context.Context, opts Options, observer Observer) (outcome *Outcome, err error) {
	if strings.TrimSpace(opts.Label) == "" || strings.Contains(opts.Label, ",") {
		return nil, fault.Usage.Errorf("--label takes the name of one label")
	} else if h.Home.Dir.Feature() != "" {
		return nil, fault.Usage.Errorf("belay watch follows the features too, so run it in their project")
	}
	settings, err := h.ConfigForChange(ctx)
	if err != nil {
		return nil, err
	}
	lock, err := h.Home.Dir.LockWatch(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	wait := settings.Watch.Every
	for first := true; ; first = false {
		outcome, err = h.roundOfAll(ctx, opts, observer)
		if opts.Once || ctx.Err() != nil || first && fault.KindOf(err) == fault.Usage {
			return outcome, err
		}
		down, isDown := errors.AsType[*forge.Down](err)
		if isDown {
			wait = max(min(2*wait, maxBackOff), settings.Watch.Every)
		} else {
			wait = settings.Watch.Every
		}
		next := time.Now().Add(wait)
		if isDown && down.Until.After(next) {
			next = down.Until
		}
		if err != nil {
			observer.Failed(err, next)
		}
		if wallclock.SleepUntil(ctx, next); ctx.Err() != nil {
			return outcome, context.Cause(ctx)
		}
	}
}

// limitedUntil is the settings key for the time before which the forge wants no request. It holds for the next belay watch too.
const limitedUntil = "watch.limited_until"

// roundOfAll makes a round in the project and in each feature. It ends early if the forge is down.
func (h Handler) roundOfAll(ctx context.Context, opts Options, observer Observer) (*Outcome, error) {
	outcome := &Outcome{PullRequests: []Followed{}, NeedPerson: []Stuck{}}
	stored, err := store.Read(ctx, h.Home.Store, (*store.Tx).Settings)
	if err != nil {
		return nil, err
	}
	if until, err := time.Parse(time.RFC3339, stored[limitedUntil]); err == nil && time.Now().Before(until) {
		return outcome, &forge.Down{Until: until, Err: fmt.Errorf("the forge's rate limit holds until %s", until.Local().Format(time.TimeOnly))}
	}
	failures := h.round(ctx, opts, observer, outcome)
	err = h.EachFeature(ctx, func(feature Handler) error {
		if !forge.IsDown(failures) {
			failures = errors.Join(failures, feature.round(ctx, opts, observer, outcome))
		}
		return nil
	})
	if down, isDown := errors.AsType[*forge.Down](failures); isDown && !down.Until.IsZero() {
		until := down.Until.Add(time.Second - 1).Format(time.RFC3339)
		err = errors.Join(err, h.Home.Update(ctx, func(tx *store.Tx) error { return tx.SetSetting(limitedUntil, until) }))
	}
	return outcome, errors.Join(failures, err)
}
