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

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/executor/box"
	"github.com/belay-run/belay/internal/executor/wire"
	"github.com/belay-run/belay/internal/text"
)

// player acts on a piece's tape as on a sandbox's messages.
type player struct {
	*Desk
	op  box.Op
	job Job
	// tried has what came of each part that was offered to the repository.
	tried map[Ref]error
	// refusal is why the last checkpoint did not land.
	refusal error
}

func (d *Desk) newPlayer(ctx context.Context, op box.Op) (p *player, err error) {
	p = &player{Desk: d, op: op, tried: map[Ref]error{}}
	p.job, err = GetJSON[Job](ctx, d.shelf(), d.Piece.Order.Job)
	return p, err
}

// spoilt reports a blob that will never be had.
func spoilt(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewer) || errors.Is(err, ErrMissing)
}

// playTo plays the segments up to last that have not been played.
func (p *player) playTo(ctx context.Context, last Ref) error {
	if last.Number() <= p.Piece.Played.Number() {
		return nil
	}
	segment, err := GetJSON[Segment](ctx, p.shelf(), last)
	if err == nil && segment.Previous.Number() != last.Number()-1 {
		err = fmt.Errorf("the tape of %s is out of order: %w", p.Piece.Order.Piece, ErrDamaged)
	}
	if previous := segment.Previous; err == nil && previous.Number() > p.Piece.Played.Number() {
		// A long absence must not put the whole tape into memory.
		segment = Segment{}
		if err = p.playTo(ctx, previous); err == nil {
			segment, err = GetJSON[Segment](ctx, p.shelf(), last)
		}
	}
	for i := 0; i < len(segment.Entries) && err == nil; i++ {
		err = p.play(ctx, segment.Entries[i])
	}
	if err != nil {
		return err
	}
	crash.At(crash.SegmentPlayed)
	p.Piece.Played = last
	return p.save()
}

func (p *player) play(ctx context.Context, e Entry) (err error) {
	switch {
	case e.Joined != nil && p.Joined != nil:
		e.Joined.Worker = text.Line(e.Joined.Worker, 200)
		return p.Joined(*e.Joined, p.job.Work != nil)
	case e.Output != nil:
		_, err = p.op.Output.Write(e.Output)
	case e.Message != nil:
		return p.op.Tell(*e.Message)
	case e.Checkpoint != Ref{} && p.op.Into != nil:
		return p.land(ctx, e.Checkpoint)
	}
	return err
}

// land takes a checkpoint in. One that is refused ends nothing.
func (p *player) land(ctx context.Context, ref Ref) error {
	checkpoint, err := GetJSON[Checkpoint](ctx, p.shelf(), ref)
	if err != nil {
		return err
	}
	intake := p.box.Intake(p.op)
	arrival, err := admit(ctx, intake, checkpoint, p.tried, func(part Part, read func(io.Reader) error) error { return p.shelf().Read(ctx, part.Data, read) })
	if p.refusal = err; errors.Is(p.refusal, ErrStore) || spoilt(p.refusal) {
		p.refusal = nil
		return err
	} else if p.refusal == nil {
		p.refusal = intake.Land(arrival)
	}
	if p.Piece.Heard[ref.Run()] = ref; p.refusal == nil {
		p.Piece.Landed = ref
		p.landed(checkpoint)
	}
	return nil
}

func (d *Desk) landed(c Checkpoint) {
	if d.Last = (wire.Shipment{Snapshot: c.Shipment.Snapshot, Detached: c.Shipment.Detached}); c.Work {
		d.Sides = c.Shipment.Sides
	}
}

// admit offers the repository the parts that it has not been offered, and vets the
// checkpoint. A pack that is refused matters only if the checkpoint needs it.
func admit(ctx context.Context, intake box.Intake, c Checkpoint, tried map[Ref]error, open func(Part, func(io.Reader) error) error) (box.Arrival, error) {
	var refusal error
	for _, part := range c.Parts {
		err, known := tried[part.Data]
		if !known {
			err = open(part, func(data io.Reader) error { return intake.Admit(ctx, part.Store, part.LFS, data) })
		}
		if errors.Is(err, ErrStore) {
			return box.Arrival{}, err
		}
		if tried[part.Data] = err; err != nil && part.LFS != "" {
			return box.Arrival{}, err
		}
		refusal = cmp.Or(refusal, err)
	}
	arrival, err := intake.Vet(ctx, c.Shipment)
	if err != nil {
		err = cmp.Or(refusal, err)
	}
	return arrival, err
}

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
	outcome = Outcome{
		Outcome:   box.Outcome{Done: end.Done, Began: end.Began, Death: end.Death, Overtime: end.Overtime},
		Cancelled: end.Cancelled, Refused: end.Refused[:min(len(end.Refused), maxListed)], Notes: end.Notes[:min(len(end.Notes), maxListed)],
	}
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
	if err := errors.Join(p.takeLuggage(ctx, *luggage), p.saveStrays(ctx, &outcome)); err != nil {
		return outcome, err
	}
	if command := p.job.Exec; command != nil && command.Setup && end.Began && end.Done.Exit.Passed() {
		p.Setup = command
	}
	p.Piece.Over = true
	if err := errors.Join(p.box.Save(), p.save()); err != nil || end.Refusal == "" {
		return outcome, err
	}
	return outcome, Unserved{errors.New(text.Line(end.Refusal, 2000))}
}

// maxListed bounds a worker's lists.
const maxListed = 20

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
	return errors.Join(d.dropUnlanded(), d.close(ctx))
}

func (p *player) takeLuggage(ctx context.Context, luggage Luggage) error {
	had := p.Luggage.archives()
	for name, ref := range luggage.archives() {
		var err error
		if *ref == (Ref{}) {
			err = os.Remove(p.path(name))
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
