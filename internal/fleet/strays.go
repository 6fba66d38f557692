package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/executor/box"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

// saveStrays keeps the work of the runs that lost, and notes what cannot be kept.
func (p *player) saveStrays(ctx context.Context, outcome *Outcome) error {
	if p.Stray == nil || p.op.Into == nil {
		return nil
	}
	err := salvageStrays(ctx, p.shelf(), p.box, p.op, p.Piece.Heard, p.Stray)
	if err != nil && !errors.Is(err, ErrStore) {
		outcome.Notes, err = append(outcome.Notes, err.Error()), nil
	}
	return err
}

// salvageStrays gives keep the last checkpoint of each run, unless that is the one that was heard.
func salvageStrays(ctx context.Context, shelf Shelf, b *box.Box, op box.Op, heard map[string]Ref, keep func(git.OID) error) error {
	all, err := shelf.List(ctx, CheckpointBlob)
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
		checkpoint, runErr := GetJSON[Checkpoint](ctx, shelf, last[run])
		if runErr == nil && checkpoint.Work {
			_, runErr = admit(ctx, b.Intake(op), checkpoint, map[Ref]error{}, func(part Part, read func(io.Reader) error) error { return shelf.Read(ctx, part.Data, read) })
			if runErr == nil {
				runErr = keep(checkpoint.Shipment.Snapshot)
			}
		}
		if runErr != nil {
			err = errors.Join(err, fmt.Errorf("the work of a second run of %s could not be saved, and its worker keeps it for 30 days: %w", shelf.Piece, runErr))
		}
	}
	return err
}

// Janitor ends and deletes the pieces that no box claims.
type Janitor struct {
	// Boxes are the directories of those that unfinished tasks have.
	Boxes []string
	// Into receives the pieces' work, of MaxWriteBack bytes at most, and Keep puts that on a ref.
	Into         *git.Repo
	MaxWriteBack int64
	Keep         func(id task.ID, snapshot git.OID) error
}

var taskInPiece = regexp.MustCompile(`/task-(\d+)\.`)

// Pieces lists the project's that have blobs, but for those of commands that are running, and of the given boxes.
func (c *Client) Pieces(ctx context.Context, boxes []string) ([]PieceID, error) {
	project, err := c.project()
	if err != nil {
		return nil, err
	}
	blobs, err := c.bucket.List(ctx, project+"/")
	if err != nil {
		return nil, storeError(err)
	}
	pieces := map[PieceID]bool{}
	for _, blob := range blobs {
		id, _, _ := strings.Cut(blob.Name, separator)
		pieces[PieceID(id)] = true
	}
	// A claim is older than its blobs, so it is read after them.
	scratch, err := filepath.Glob(filepath.Join(globEscaper.Replace(c.dir.Scratch()), "*", "*"))
	for _, dir := range slices.Concat(boxes, scratch) {
		r, readErr := readRecord(dir)
		if err = errors.Join(err, readErr); r.Piece != nil {
			delete(pieces, r.Piece.Order.Piece)
		}
	}
	return slices.Sorted(maps.Keys(pieces)), err
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// Stop cancels a piece, and waits for its worker to upload what it has. It reports whether the piece was still going.
func (c *Client) Stop(ctx context.Context, id PieceID) (bool, error) {
	for going, deadline := false, time.Now().Add(stopPatience); ; going = true {
		asking, cancel := context.WithTimeout(ctx, askPatience)
		seen, err := c.temporal.Look(asking, id)
		if err == nil && !seen.Over && (!going || seen.Queued) {
			err = c.temporal.Cancel(asking, id)
		}
		if cancel(); errors.Is(err, ErrUnknown) || err == nil && seen.Over {
			return going, nil
		} else if err == nil && time.Now().After(deadline) {
			err = errors.New("its worker does not answer")
		}
		if err != nil {
			return false, fmt.Errorf("stop %s at %s: %w", id, c.Address(), err)
		}
		time.Sleep(slowLook / 4)
	}
}

// Sweep salvages what unclaimed pieces have made: those of a task that was
// given up, of a command that was killed, and of a worker that came back late.
func (c *Client) Sweep(ctx context.Context, j Janitor) error {
	pieces, err := c.Pieces(ctx, j.Boxes)
	for i := 0; i < len(pieces) && err == nil; i++ {
		if _, err = c.Stop(ctx, pieces[i]); err != nil {
			break
		}
		shelf := Shelf{c.bucket, pieces[i]}
		var blobs []Ref
		if blobs, err = shelf.List(ctx, ""); err != nil {
			break
		}
		saveErr := j.salvage(ctx, shelf)
		// What can never be saved is reported once.
		if !errors.Is(saveErr, ErrStore) && !errors.Is(saveErr, git.ErrTooLarge) {
			err = shelf.Delete(ctx, blobs)
		}
		err = errors.Join(saveErr, err)
	}
	return err
}

func (j Janitor) salvage(ctx context.Context, shelf Shelf) error {
	m := taskInPiece.FindStringSubmatch(string(shelf.Piece))
	if m == nil {
		return nil
	}
	id, err := task.ParseID(m[1])
	if err != nil {
		return err
	}
	b, err := box.Receiving(ctx, j.Into)
	if err != nil {
		return err
	}
	return salvageStrays(ctx, shelf, b, box.Op{Into: j.Into, MaxWriteBack: j.MaxWriteBack}, nil, func(snapshot git.OID) error { return j.Keep(id, snapshot) })
}
