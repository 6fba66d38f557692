package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/box"
)

// strays are the checkpoints of a piece that did not count.
type strays struct {
	shelf  Shelf
	intake func() box.Intake
	keep   func(git.OID) error
	// attics takes the parts of one that cannot be put on a ref.
	attics string
}

// saveStrays keeps the work of the runs that lost.
func (p *player) saveStrays(ctx context.Context, outcome *Outcome) error {
	if p.Stray == nil || p.op.Into == nil {
		return nil
	}
	notes, err := strays{p.shelf(), func() box.Intake { return p.box.Intake(p.op) }, p.Stray, p.client.dir.TrashDir()}.save(ctx, p.Piece.Heard)
	outcome.Notes = append(outcome.Notes, notes...)
	return err
}

// save keeps the last checkpoint of each run, unless that is the one that was heard. After an error the blobs must stay.
func (s strays) save(ctx context.Context, heard map[string]Ref) (notes []string, err error) {
	all, err := s.shelf.List(ctx, CheckpointBlob)
	last := map[string]Ref{}
	for _, ref := range all {
		if ref.Number() > last[ref.Run()].Number() {
			last[ref.Run()] = ref
		}
	}
	for _, run := range slices.Sorted(maps.Keys(last)) {
		if last[run] == heard[run] {
			continue
		}
		note, runErr := s.saveOne(ctx, last[run])
		if err = errors.Join(err, runErr); note != "" {
			notes = append(notes, fmt.Sprintf("work of %s that did not count %s", s.shelf.Piece, note))
		}
	}
	return notes, err
}

func (s strays) saveOne(ctx context.Context, ref Ref) (note string, err error) {
	checkpoint, err := GetJSON[Checkpoint](ctx, s.shelf, ref)
	if spoilt(err) {
		return fmt.Sprintf("cannot be read (%v)", err), nil
	} else if err != nil || !checkpoint.Work {
		return "", err
	}
	_, refusal := admit(ctx, s.intake(), checkpoint, map[Ref]error{}, func(part Part, read func(io.Reader) error) error { return s.shelf.Read(ctx, part.Data, read) })
	if refusal == nil {
		return "", s.keep(checkpoint.Shipment.Snapshot)
	} else if errors.Is(refusal, ErrStore) || ctx.Err() != nil {
		return "", refusal
	}
	attic := salvage.NewTrash(s.attics)
	for _, part := range checkpoint.Parts {
		if err := s.shelf.Download(ctx, part.Data, filepath.Join(string(attic), filepath.Base(unlandedFile(part)))); err != nil && !spoilt(err) {
			return "", err
		}
	}
	return fmt.Sprintf("was not taken (%v); what there is of it is kept for 30 days in %s", refusal, attic), nil
}
