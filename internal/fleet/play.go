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

// player acts on the entries of a job's log as if they were a local sandbox's messages.
type player struct {
	*Dispatcher
	op  box.Op
	job JobSpec
	// tried holds the result of each part that was offered to the repository.
	tried map[Ref]error
	// refusal is why the last checkpoint was not imported.
	refusal error
	joins   int
}

// unreadable reports whether err is about a blob that no retry will make readable.
func unreadable(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewer) || errors.Is(err, ErrMissing)
}

// playTo plays the segments up to last that have not been played.
func (p *player) playTo(ctx context.Context, last Ref) error {
	if last.Number() <= p.Current.Played.Number() {
		return nil
	}
	segment, err := GetJSON[Segment](ctx, p.store(), last)
	if err == nil && segment.Previous.Number() != last.Number()-1 {
		err = fmt.Errorf("the tape of %s is out of order: %w", p.Current.Order.ID, ErrDamaged)
	}
	if previous := segment.Previous; err == nil && previous.Number() > p.Current.Played.Number() {
		// Drop this segment while the earlier ones play, so that a long log is never all in memory.
		segment = Segment{}
		if err = p.playTo(ctx, previous); err == nil {
			segment, err = GetJSON[Segment](ctx, p.store(), last)
		}
	}
	if err != nil {
		return err
	}
	for p.Current.Entries < len(segment.Entries) {
		entry := segment.Entries[p.Current.Entries]
		if err := p.play(ctx, entry); err != nil {
			return err
		}
		p.Current.Entries++
		// Save at once, so that a turn is not billed again after a kill.
		if entry.Message != nil && entry.Message.TurnEnded != nil {
			if err := p.save(); err != nil {
				return err
			}
		}
	}
	crash.At(crash.SegmentPlayed)
	p.Current.Played, p.Current.Entries = last, 0
	return p.save()
}

func (p *player) play(ctx context.Context, e Entry) (err error) {
	switch {
	case e.Joined != nil && p.Joined != nil && p.joins < MaxRuns:
		p.joins++
		e.Joined.Worker = text.Line(e.Joined.Worker, 200)
		return p.Joined(*e.Joined, p.job.Work != nil)
	case e.Stdout != nil:
		_, err = p.op.Stdout.Write(e.Stdout)
	case e.Message != nil:
		return p.op.Report(*e.Message)
	case e.Checkpoint != Ref{} && p.op.Into != nil:
		return p.importCheckpoint(ctx, e.Checkpoint)
	}
	return err
}

// importCheckpoint checks and applies a checkpoint. A rejection is kept in p.refusal, and does not end the job.
func (p *player) importCheckpoint(ctx context.Context, ref Ref) error {
	checkpoint, err := GetJSON[Checkpoint](ctx, p.store(), ref)
	if err != nil {
		return err
	}
	importer := p.box.Importer(p.op)
	checked, err := admit(ctx, importer, checkpoint, p.tried, p.store().readPart(ctx))
	if errors.Is(err, ErrStore) || unreadable(err) {
		p.refusal = nil
		return err
	} else if err == nil {
		err = importer.Apply(checked)
	}
	p.refusal = err
	p.Current.Logged[ref.Run()] = ref
	if err == nil {
		p.Current.Imported = ref
		p.recordImport(checkpoint)
	}
	return nil
}

func (d *Dispatcher) recordImport(c Checkpoint) {
	d.Last = wire.Output{Snapshot: c.Output.Snapshot, Detached: c.Output.Detached}
	if c.Work {
		d.GitState = c.Output.GitState
	}
}

// partReader passes the content of a part to read.
type partReader func(part Part, read func(io.Reader) error) error

func (s JobStore) readPart(ctx context.Context) partReader {
	return func(part Part, read func(io.Reader) error) error { return s.Read(ctx, part.Data, read) }
}

// admit stores the parts that are not in tried yet, and vets the checkpoint. A rejected pack matters only if the checkpoint needs it.
func admit(ctx context.Context, importer box.Importer, c Checkpoint, tried map[Ref]error, open partReader) (box.CheckedOutput, error) {
	var refusal error
	for _, part := range c.Parts {
		err, known := tried[part.Data]
		if !known {
			if err = importer.Fits(part.Data.Size); err == nil {
				err = open(part, func(data io.Reader) error { return importer.Admit(ctx, part.Store, part.LFS, data) })
			}
		}
		if errors.Is(err, ErrStore) {
			return box.CheckedOutput{}, err
		}
		tried[part.Data] = err
		if err != nil && part.LFS != "" {
			return box.CheckedOutput{}, err
		}
		refusal = cmp.Or(refusal, err)
	}
	checked, err := importer.Vet(ctx, c.Output)
	if err != nil {
		err = cmp.Or(refusal, err)
	}
	return checked, err
}
