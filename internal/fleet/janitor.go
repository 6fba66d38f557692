package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/task"

	"github.com/belay-run/belay/internal/text"
)

// Janitor ends and deletes the pieces that no box claims.
type Janitor struct {
	// Boxes are the directories of those that unfinished tasks have.
	Boxes []string
	// Into receives the pieces' work, of MaxWriteBack bytes at most, and Keep puts that on a ref.
	Into         *git.Repo
	MaxWriteBack int64
	Keep         func(id task.ID, snapshot git.OID) error
}

var taskInPiece = text.Pattern(`/task-(\d+)\.`)

// Pieces lists the project's that have blobs, but for those of commands that are running, and of the given boxes.
func (c *Client) Pieces(ctx context.Context, boxes []string) ([]PieceID, error) {
	project, err := c.project()
	if err != nil {
		return nil, err
	}
	ctx, cancel := within(ctx, 0)
	defer cancel()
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
	// This reaches its worker even while Temporal is away.
	if err := (Shelf{Bucket: c.bucket, Piece: id}).AskStop(ctx); err != nil {
		return false, err
	}
	for going, deadline := false, time.Now().Add(stopTimeout); ; going = true {
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		seen, err := c.temporal.Look(asking, id)
		if err == nil && !seen.Over && (!going || seen.Queued) {
			err = c.temporal.Cancel(asking, id)
		}
		if cancel(); errors.Is(err, ErrUnknown) || err == nil && seen.Over {
			return going, nil
		} else if err != nil {
			return false, fmt.Errorf("%s is told to stop, and that is not confirmed: %w", id, noAnswer(c.temporal, err))
		} else if time.Now().After(deadline) {
			return false, fmt.Errorf("%s is told to stop, and its worker has not ended it yet", id)
		}
		time.Sleep(slowLook / 4)
	}
}

// Sweep salvages what unclaimed pieces have made: those of a task that was
// given up, of a command that was killed, and of a worker that came back late.
func (c *Client) Sweep(ctx context.Context, j Janitor) error {
	pieces, err := c.Pieces(ctx, j.Boxes)
	if err != nil || len(pieces) == 0 {
		return err
	}
	if _, err := WorkersOn(ctx, c.temporal, c.Queue); err != nil {
		return err
	}
	for i := 0; i < len(pieces) && ctx.Err() == nil; i++ {
		err = errors.Join(err, c.sweepOne(ctx, j, Shelf{Bucket: c.bucket, Piece: pieces[i]}))
	}
	return err
}

// sweepOne deletes only the blobs that were there before the salvage.
func (c *Client) sweepOne(ctx context.Context, j Janitor, shelf Shelf) error {
	if _, err := c.Stop(ctx, shelf.Piece); err != nil {
		return err
	}
	blobs, err := shelf.List(ctx, "")
	var notes []string
	if m := taskInPiece().FindStringSubmatch(string(shelf.Piece)); m != nil && err == nil {
		id, idErr := task.ParseID(m[1])
		b, boxErr := box.Receiving(ctx, j.Into)
		if err = errors.Join(idErr, boxErr); err == nil {
			intake := func() box.Intake { return b.Intake(box.Op{Into: j.Into, MaxWriteBack: j.MaxWriteBack}) }
			notes, err = strays{shelf, intake, func(snapshot git.OID) error { return j.Keep(id, snapshot) }, c.dir.TrashDir()}.save(ctx, nil)
		}
	}
	if err == nil {
		err = shelf.Delete(ctx, blobs)
	}
	for _, note := range notes {
		err = errors.Join(err, errors.New(note))
	}
	return err
}
