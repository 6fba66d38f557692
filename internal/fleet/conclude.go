package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/text"
)

// conclude plays the rest of the tape, and keeps all that the blob store has for
// the box. Order: land or keep the work, take the luggage, save the strays, record the end.
func (p *player) conclude(ctx context.Context, ending Ending) (outcome Outcome, err error) {
	last, segment, err := p.shelf().Onward(ctx, cmp.Or(ending.Mark.Tape, p.Piece.Played))
	if err == nil {
		err = p.playTo(ctx, last)
	}
	if err != nil {
		return outcome, err
	}
	end := End{Cancelled: ending.Cancelled, Refusal: cmp.Or(ending.Failure, "the workflow ended without a result")}
	if segment.Ended() {
		end = *segment.Entries[len(segment.Entries)-1].End
	} else if end.Cancelled {
		end.Refusal = ""
	}
	outcome = end.vetted()
	luggage := cmp.Or(end.luggage(), &p.job.Luggage)
	if ref := segment.Standing.Checkpoint; ref != (Ref{}) && p.op.Into != nil {
		checkpoint, err := p.settle(ctx, ref)
		if err != nil {
			return outcome, err
		}
		luggage = cmp.Or(end.luggage(), &checkpoint.Luggage)
	}
	if p.Unlanded != nil {
		outcome.Stranded = cmp.Or(p.refusal, errors.New("it has not been mended"))
	} else if end.Stranded != "" || p.refusal != nil {
		outcome.Stranded = cmp.Or(p.refusal, errors.New(end.Stranded))
	}
	if err := p.takeLuggage(ctx, *luggage); err != nil {
		return outcome, err
	}
	if err := p.saveStrays(ctx, &outcome); err != nil {
		return outcome, err
	}
	if command := p.job.Exec; command != nil && command.Setup && end.Began && end.Done.Exit.Passed() {
		p.Setup = command
	}
	p.Piece.Over = true
	if err := p.box.Save(); err != nil {
		return outcome, err
	}
	if err := p.save(); err != nil || end.Refusal == "" {
		return outcome, err
	}
	return outcome, sandbox.Unavailable{Cause: errors.New(text.Line(end.Refusal, 2000))}
}

// maxListed bounds a worker's lists.
const maxListed = 20

// vetted bounds what a worker says.
func (e *End) vetted() Outcome {
	outcome := Outcome{Outcome: box.Outcome{Done: e.Done, Began: e.Began, Overtime: e.Overtime}, Cancelled: e.Cancelled, Notes: e.Notes[:min(len(e.Notes), maxListed)]}
	if e.Death != nil {
		outcome.Death = &box.Death{Code: e.Death.Code, Said: text.Line(e.Death.Said, 600)}
	}
	for _, refused := range e.Refused[:min(len(e.Refused), maxListed)] {
		if host, err := policy.ParseHost(text.Head(refused.String(), 300)); err == nil {
			outcome.Refused = append(outcome.Refused, host)
		}
	}
	return outcome
}

// luggage is nil where no sandbox ran to its end.
func (e *End) luggage() *Luggage {
	if !e.Began {
		return nil
	}
	return &e.Luggage
}

// settle lands the last checkpoint, unless that is done. If it is refused, the box keeps its parts.
func (p *player) settle(ctx context.Context, ref Ref) (Checkpoint, error) {
	checkpoint, err := GetJSON[Checkpoint](ctx, p.shelf(), ref)
	if err == nil && p.Piece.Landed != ref && p.refusal == nil {
		err = p.land(ctx, ref)
	}
	if err != nil || p.refusal != nil && !p.op.Precious && p.job.Work == nil {
		return checkpoint, err
	} else if p.refusal == nil {
		return checkpoint, p.dropUnlanded()
	}
	for _, part := range checkpoint.Parts {
		if err := p.shelf().Download(ctx, part.Data, p.path(unlandedFile(part))); err != nil {
			return checkpoint, err
		}
	}
	p.Unlanded, p.Under = &Checkpoint{Shipment: checkpoint.Shipment, Parts: checkpoint.Parts, Work: checkpoint.Work}, p.job.Stock[0].Tips
	return checkpoint, nil
}

func (d *Desk) dropUnlanded() error {
	if d.Unlanded == nil {
		return nil
	}
	d.Unlanded, d.Under = nil, nil
	if err := d.save(); err != nil {
		return err
	}
	return os.RemoveAll(d.path(unlandedDir))
}

// Reland offers the work that was refused once more, since a limit may have been raised. It returns the refusal.
func (d *Desk) Reland(ctx context.Context, op box.Op) error {
	if d.Unlanded != nil {
		intake := d.box.Intake(op)
		arrival, err := admit(ctx, intake, *d.Unlanded, map[Ref]error{}, func(part Part, read func(io.Reader) error) error { return withFile(d.path(unlandedFile(part)), read) })
		if err == nil {
			err = intake.Land(arrival)
		}
		if err != nil {
			return err
		}
		d.landed(*d.Unlanded)
	}
	if err := d.dropUnlanded(); err != nil {
		return err
	}
	return d.close(ctx)
}

func (p *player) takeLuggage(ctx context.Context, luggage Luggage) error {
	had := p.Luggage.archives()
	for name, ref := range luggage.archives() {
		var err error
		if *ref == (Ref{}) {
			err = os.Remove(p.path(name))
		} else if ref.Size > 2*(MaxHome+p.op.MaxWriteBack) {
			err = fmt.Errorf("the blob %q is too large: %w", ref.Name, ErrDamaged)
		} else if *ref != *had[name] {
			err = p.shelf().Download(ctx, *ref, p.path(name))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if p.Luggage, p.box.Keepsakes = luggage, nil; luggage.Ignored != (Ref{}) {
		p.box.Keepsakes = []text.Raw{text.Raw(path.Base(ignoredFile))}
	}
	return nil
}
