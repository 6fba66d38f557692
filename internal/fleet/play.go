package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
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
	joins   int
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
	for err == nil && p.Piece.Entries < len(segment.Entries) {
		entry := segment.Entries[p.Piece.Entries]
		if err = p.play(ctx, entry); err == nil {
			// A turn must not be billed again.
			if p.Piece.Entries++; entry.Message != nil && entry.Message.TurnEnded != nil {
				err = p.save()
			}
		}
	}
	if err != nil {
		return err
	}
	crash.At(crash.SegmentPlayed)
	p.Piece.Played, p.Piece.Entries = last, 0
	return p.save()
}

func (p *player) play(ctx context.Context, e Entry) (err error) {
	switch {
	case e.Joined != nil && p.Joined != nil && p.joins < MaxRuns:
		p.joins++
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
			if err = intake.Fits(part.Data.Size); err == nil {
				err = open(part, func(data io.Reader) error { return intake.Admit(ctx, part.Store, part.LFS, data) })
			}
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
