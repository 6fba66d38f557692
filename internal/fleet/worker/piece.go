package worker

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// piece is one run of one.
type piece struct {
	*worker
	*recorder
	id  fleet.PieceID
	job fleet.Job
	// again says that a sandbox has been started for it before, and from is the checkpoint that it goes on from, if any.
	again bool
	from  *fleet.Checkpoint

	cache   *cache
	box     *box.Box
	lodging *sandbox.Lodging
	luggage fleet.Luggage
	notes   []string
}

func (p *piece) run(ctx context.Context) (err error) {
	if err := p.findStart(ctx); err != nil {
		return err
	}
	if p.cache, err = p.stock(ctx); err != nil {
		return err
	}
	boxed, err := p.sandbox(ctx, p.cache, p.job.Terms)
	if err != nil {
		return err
	}
	slot, err := p.newSlot()
	if err != nil {
		return err
	}
	p.box, p.lodging = slot.box, &sandbox.Lodging{Cargo: p.job.Cargo, Fill: func() error { return p.fill(ctx, slot) }}
	defer func() { p.tidying.Go(func() { p.tidy(slot) }) }()
	if from := p.from; from != nil {
		p.lodging.Cargo.Resume = &wire.Resume{Snapshot: from.Shipment.Snapshot, Detached: from.Shipment.Detached, Sides: from.Shipment.Sides}
	}
	clone := boxed.Lodge(p.box, p.job.Clone, p.lodging)
	if p.job.Reproduces {
		clone.CacheCopy = slot.path(cacheDir)
	}
	err = p.join(sandbox.Joined{
		Worker: p.Name, Setting: boxed.Setting(), Agent: boxed.Model().Portable(), AgentVersion: boxed.AgentVersion,
		Again: p.again, Resumed: p.from != p.job.Unlanded,
	})
	if err != nil {
		return err
	}
	outcome, err := p.start(ctx, clone)
	if err != nil {
		return err
	}
	return p.leave(context.Cause(ctx), clone, slot, outcome)
}

// findStart takes WORK up at its last checkpoint. A command is run again whole.
func (p *piece) findStart(ctx context.Context) error {
	p.from, p.luggage = p.job.Unlanded, p.job.Luggage
	if p.job.Work == nil {
		return p.locked(func() error {
			p.standing.Checkpoint = fleet.Ref{}
			return nil
		})
	}
	spec, standing := p.job.Work, p.standing
	if standing.Checkpoint != (fleet.Ref{}) {
		checkpoint, err := fleet.GetJSON[fleet.Checkpoint](ctx, p.shelf, standing.Checkpoint)
		if err != nil {
			return err
		}
		p.from, p.luggage, spec.So = &checkpoint, checkpoint.Luggage, checkpoint.So
		if spec.FollowUp, err = work.Resumed(spec.FollowUp); err != nil {
			return err
		}
	}
	if spec.So.Turns = max(spec.So.Turns, standing.Turns); spec.Timeout > 0 {
		spec.Timeout = max(spec.Timeout-standing.Spent, time.Nanosecond)
	}
	if spec.BudgetUSD != 0 {
		// Zero would be no bound.
		spec.BudgetUSD = cmp.Or(spec.BudgetUSD-standing.Usage.Dollars(), -math.SmallestNonzeroFloat64)
	}
	return nil
}

// start runs the set-up, since the clone is new, and then the job itself.
func (p *piece) start(ctx context.Context, clone *sandbox.Clone) (box.Outcome, error) {
	if setup := p.job.Setup; setup != nil {
		output := &text.TailBuffer{Limit: work.CheckOutput}
		outcome, err := clone.Start(ctx, nil, setup, output, p.tell)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return outcome, err
		}
		if outcome.Death != nil || outcome.Error != "" || outcome.Overtime || !outcome.Exit.Passed() {
			why := fmt.Sprintf("the set-up (%s) failed in a new clone on the worker %s", text.Line(setup.Line, 200), p.Name)
			if _, err := fmt.Fprintf(p, "%s\nbelay: %s\n", output, why); err != nil {
				return outcome, err
			}
			// An agent may be the one to mend it.
			if p.notes = append(p.notes, why); p.job.Work == nil {
				return box.Outcome{Began: true, Done: wire.Done{Error: why}}, nil
			}
		}
	}
	if p.job.Ship {
		p.lodging.Relay = p.relay
	}
	if p.job.Work != nil {
		p.work(p.job.Work.So)
	}
	return clone.Start(ctx, p.job.Work, p.job.Exec, p, p.tell)
}

func (p *piece) relay(m wire.Message, data io.Reader) error {
	if m.Shipment != nil {
		if err := p.packState(); err != nil {
			return err
		}
		return p.ship(*m.Shipment, p.luggage)
	}
	var part fleet.Part
	if m.LFS != nil {
		part.Store, part.LFS = m.LFS.Store, m.LFS.ID
	}
	ref, err := p.shelf.Put(p.steady, fleet.Label{Kind: fleet.DataBlob}, func(w io.Writer) error {
		_, err := io.Copy(w, data)
		return err
	})
	if part.Data = ref; err == nil && ref != (fleet.Ref{}) {
		p.add(part)
	}
	return err
}
