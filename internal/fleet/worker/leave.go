package worker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
)

// leave uploads what the clone still holds, and ends the tape unless another run is to go on
// with it. stop is why the sandbox was stopped, if it was. A box that is left dirty is kept.
func (p *piece) leave(stop error, clone *sandbox.Clone, slot *slot, outcome box.Outcome) (err error) {
	works := p.job.Work != nil && p.job.Ship
	finished := p.job.Work != nil && outcome.Death == nil && outcome.Error == "" && outcome.Work.Reason == ""
	keep := p.job.Ship && outcome.Stranded != nil
	defer func() { p.box.Dirty = keep || works && err != nil && !errors.Is(err, stop) }()
	if works && outcome.Stranded == nil && p.lost(stop) {
		// The coordinator may have deleted this run's earlier parts, so the tree goes up once more, whole.
		p.checkpoint.Parts, keep = slices.DeleteFunc(p.checkpoint.Parts, func(part fleet.Part) bool { return part.LFS == "" }), true
		if err := clone.Collect(p.steady); err != nil {
			return err
		}
	}
	behind, err := p.packIgnored(outcome.Keepsakes)
	if err = errors.Join(err, p.packState()); err != nil {
		return err
	}
	stays := fmt.Sprintf("the worker %s keeps the clone for 30 days in %s", p.Name, slot.attic)
	if saved := outcome.Work.Saved; works && (behind || len(saved) > 0 && len(saved[0].Missing) > 0) {
		p.notes, keep = append(p.notes, "not all files could travel, so "+stays), true
	}
	if stop != nil && !errors.Is(stop, fleet.ErrCancelled) && !finished {
		return p.handOn(works && outcome.Stranded == nil, stop)
	}
	end := fleet.End{
		Done: outcome.Done, Began: outcome.Began, Death: outcome.Death, Overtime: outcome.Overtime, Refused: clone.Refused,
		Cancelled: stop != nil && !finished, Luggage: p.luggage, Notes: p.notes,
	}
	if outcome.Stranded != nil {
		end.Stranded = outcome.Stranded.Error() + "; " + stays
	}
	return p.end(end)
}

// lost reports whether another run may have taken the piece over.
func (p *piece) lost(stop error) bool {
	if stop != nil && !errors.Is(stop, fleet.ErrCancelled) && !errors.Is(stop, errHandOver) {
		return true
	}
	wanted, err := p.shelf.Has(p.steady, fleet.JobBlob)
	return err == nil && !wanted
}

// handOn leaves the next run a last checkpoint, which also has the ignored files, and returns stop.
func (p *piece) handOn(shipped bool, stop error) error {
	for _, note := range p.notes {
		if _, err := fmt.Fprintf(p, "\nbelay: %s\n", note); err != nil {
			return err
		}
	}
	if shipped {
		if err := p.ship(p.checkpoint.Shipment, p.luggage); err != nil {
			return err
		}
	}
	return stop
}
