package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/plan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/tasklist"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

// planTimeout bounds the making of a plan.
const planTimeout = 30 * time.Minute

// Plan has the project's agent split a goal into tasks, and stores none of them.
func Plan(ctx context.Context, h *home.Home, settings *config.Config, observer Observer) (drafts []tasklist.Draft, err error) {
	r := &runner{Home: h, Options: Defaults(), observer: observer}
	if r.checkout, err = h.Dir.Repo(ctx); err != nil {
		return nil, err
	}
	if err := r.placeRun(settings); err != nil {
		return nil, err
	}
	if r.Executor == task.Host {
		if finding := examineAgent(ctx, "agent", settings.Coder()); finding.Level != OK {
			return nil, fault.Usage.Errorf("%s", finding.Detail)
		}
	}
	return r.plan(ctx, settings)
}

// wantsPlan reports a project with a goal and no list of tasks.
func (r *runner) wantsPlan(ctx context.Context, settings *config.Config) (bool, error) {
	if settings.Goal == "" || r.Only != 0 {
		return false, nil
	}
	listed, err := store.Read(ctx, r.Store, (*store.Tx).HasList)
	return !listed && err == nil, err
}

func (r *runner) planIfEmpty(ctx context.Context, settings *config.Config) error {
	if wanted, err := r.wantsPlan(ctx, settings); !wanted {
		return err
	}
	if err := r.Record(ctx, journal.Planning, 0, journal.Detail{Message: "planning: " + text.Line(settings.Goal, 200), Run: r.outcome.ID}); err != nil {
		return err
	}
	drafts, err := r.plan(ctx, settings)
	if err != nil {
		return err
	}
	return r.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.AddDrafts(drafts)
		return err
	})
}

// planner is the making of one plan.
type planner struct {
	*runner
	settings *config.Config
	log      *transcript.File
	masker   transcript.Masker
	started  time.Time
}

func (r *runner) plan(ctx context.Context, settings *config.Config) (drafts []tasklist.Draft, err error) {
	existing, err := store.Read(ctx, r.Store, (*store.Tx).Tasks)
	if err != nil {
		return nil, err
	}
	p := &planner{runner: r, settings: settings, masker: transcript.NewMasker(os.Environ(), settings.Secrets()...), started: time.Now()}
	path := r.Dir.Log("plan", p.started)
	if p.log, err = transcript.Create(path, p.masker); err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeoutCause(ctx, planTimeout, fmt.Errorf("there was no plan within %s", planTimeout))
	defer cancel()
	ask := p.askOnHost
	if r.Executor != task.Host {
		ask = p.askInSandbox
	}
	p.activity("")
	drafts, err = plan.Make(limited, plan.Brief{Goal: settings.Goal, Instructions: settings.Instructions, Check: settings.Check, Existing: existing}, ask)
	r.observer.Progress(Progress{USD: r.spending()})
	if err = errors.Join(err, p.log.Close()); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil && fault.KindOf(err) != fault.Usage {
		err = fmt.Errorf("no task was added: %s\nsee %s, then try again with: %s", p.masker.Mask(err.Error()), text.Path(path), p.again())
	}
	for i, d := range drafts {
		drafts[i].Title, drafts[i].Description = p.masker.Mask(d.Title), p.masker.Mask(d.Description)
	}
	return drafts, err
}

// again names the goal, unless it is the project's already.
func (p *planner) again() string {
	if p.outcome.ID != 0 {
		return "belay plan"
	}
	return "belay plan " + text.ShellWord(p.masker.Mask(p.settings.Goal))
}

func (p *planner) activity(line string) {
	p.observer.Progress(Progress{0, "The plan", task.Working, p.started, p.masker.Mask(line), p.spending()})
}

func (p *planner) bill(ctx context.Context, reply agent.Reply) error {
	p.outcome.USD = agent.Usage{USD: p.outcome.USD}.Plus(reply.Usage).USD
	by := p.settings.Coder()
	return p.Update(ctx, func(tx *store.Tx) error {
		return tx.Bill(p.outcome.ID, store.Spend{Role: task.Planner, Provider: by.Provider, Model: cmp.Or(reply.Model, by.Model), Usage: reply.Usage})
	})
}

func (p *planner) budget() float64 {
	if p.CostLimit == 0 {
		return 0
	}
	// Zero would be no bound.
	return max(p.CostLimit-p.spent(), 0.0001)
}
