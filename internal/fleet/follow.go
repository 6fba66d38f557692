package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/text"
)

const (
	// A young piece is looked at often, since its worker may be waiting for the repository.
	quickLook, slowLook = 20 * time.Millisecond, time.Second
	// quiet is how long a wait goes unmentioned, and askAgain how often its cause is looked for.
	quiet, askAgain = 3 * time.Second, 5 * time.Second
	// stopTimeout is how long a stopped piece gets to bring its work back.
	stopTimeout = 45 * time.Second
)

// Outcome is how a piece went.
type Outcome struct {
	box.Outcome
	// Cancelled says that it was stopped, or never started.
	Cancelled bool
	Refused   []policy.Host
	Notes     []string
	// Waited is how long no worker had it.
	Waited time.Duration
}

// follower follows one piece.
type follower struct {
	*player
	stop context.Context
	// answered is the last want that was supplied.
	answered Ref
	// idle is when the wait began, if there is one; asked when its cause was looked for; and said that cause.
	idle, asked time.Time
	said        string
	waited      time.Duration
	// searched is when the blob store was last looked through for the tape's end.
	searched time.Time
}

// Follow starts the piece that is on record, or attaches to it, and plays its tape to the end.
// When stop ends, the piece is cancelled. After an error it may still be out, and can be followed again.
func (d *Desk) Follow(stop context.Context, op box.Op) (outcome Outcome, err error) {
	ctx := context.WithoutCancel(stop)
	if !d.Piece.out() {
		return Outcome{Cancelled: true}, d.close(ctx)
	}
	f := &follower{stop: stop}
	if f.player, err = d.newPlayer(ctx, op); err != nil {
		return outcome, d.failed(ctx, err)
	}
	ending, err := f.await(ctx)
	crash.At(crash.PieceEnded)
	if err == nil {
		outcome, err = f.conclude(ctx, ending)
	}
	err = errors.Join(err, f.endWait())
	if outcome.Waited = f.waited; err != nil && !d.Piece.Over {
		return outcome, d.failed(ctx, err)
	}
	if closeErr := d.close(ctx); closeErr != nil {
		outcome.Notes = append(outcome.Notes, "the next run cleans the blob store up: "+closeErr.Error())
	}
	return outcome, err
}

// failed stops a piece that cannot be followed. One whose blobs are spoilt is given up, so that the task can go on.
func (d *Desk) failed(ctx context.Context, cause error) error {
	limited, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	_ = d.client.temporal.Cancel(limited, d.Piece.Order.Piece) // Whoever follows it next, or the janitor, tries again.
	if spoilt(cause) {
		d.Piece = nil
		return sandbox.Unavailable{Cause: errors.Join(fmt.Errorf("%w; the task goes on from its last checkpoint that came back whole", cause), d.close(ctx))}
	} else if errors.Is(cause, ErrStore) || fault.KindOf(cause) == fault.Usage {
		return sandbox.Unavailable{Cause: cause}
	}
	return cause
}

// close deletes a piece's blobs, then forgets it. What a failure leaves is the janitor's.
func (d *Desk) close(ctx context.Context) (err error) {
	if d.Piece != nil {
		var blobs []Ref
		if blobs, err = d.shelf().List(ctx, ""); err == nil {
			err = d.shelf().Delete(ctx, blobs)
		}
	}
	d.Piece, d.box.Away, d.box.Dirty = nil, false, d.Unlanded != nil
	return errors.Join(err, d.box.Save(), d.save())
}

type awaited struct {
	Ending
	err error
}

// watch starts the workflow and waits for its end, through any outage of Temporal.
func (f *follower) watch(ctx context.Context, queue string, order Order) (end awaited) {
	for temporal := f.client.temporal; ctx.Err() == nil; time.Sleep(slowLook / 2) {
		if end.err = nil; f.stop.Err() == nil {
			end.err = temporal.Start(ctx, queue, order)
			crash.At(crash.PieceStarted)
		}
		if end.err == nil {
			end.Ending, end.err = temporal.Await(ctx, order.Piece)
		}
		if errors.Is(end.err, ErrUnknown) && f.stop.Err() != nil {
			return awaited{Ending: Ending{Cancelled: true}}
		} else if end.err == nil || fault.KindOf(end.err) == fault.Usage {
			break
		}
	}
	return end
}

func (f *follower) await(ctx context.Context) (Ending, error) {
	watching, cancel := context.WithCancel(ctx)
	ended := make(chan awaited, 1)
	queue, order, shelf := f.Piece.Queue, f.Piece.Order, f.shelf()
	go func() { ended <- f.watch(watching, queue, order) }()
	unstopped := make(chan struct{})
	// The blobs are deleted next, so no order to stop may be on its way by then.
	var insisting sync.WaitGroup
	defer insisting.Wait()
	defer cancel()
	insisting.Go(func() {
		select {
		case <-watching.Done():
		case <-f.stop.Done():
			if !f.insist(watching, shelf) {
				close(unstopped)
			}
		}
	})
	for began := time.Now(); ; {
		select {
		case end := <-ended:
			return end.Ending, end.err
		case <-unstopped:
			return Ending{}, sandbox.Unavailable{Cause: fmt.Errorf("%w, and the fleet has not confirmed the stop; the next run takes the work up", context.Cause(f.stop))}
		case <-time.After(min(max(time.Since(began)/10, quickLook), slowLook)):
		}
		if err := f.look(ctx); errors.Is(err, errComplete) {
			_ = f.cancel(ctx, order.Piece) // Otherwise the next worker ends it.
			return Ending{}, nil
		} else if err != nil {
			return Ending{}, err
		}
	}
}

// errComplete says that the tape has its end, though Temporal does not say so.
var errComplete = errors.New("the tape is complete")

func (f *follower) cancel(ctx context.Context, id PieceID) error {
	return f.ask(ctx, func(ctx context.Context) error { return f.client.temporal.Cancel(ctx, id) })
}

// insist cancels the piece until ctx ends, since its worker may die before it acts on that. It reports false once waiting is of no more use.
func (f *follower) insist(ctx context.Context, shelf Shelf) bool {
	began, heard := time.Now(), f.ask(context.WithoutCancel(ctx), shelf.AskStop) == nil
	for ctx.Err() == nil {
		heard = f.cancel(ctx, shelf.Piece) == nil || heard
		if waited := time.Since(began); waited > stopTimeout || !heard && waited > askTimeout {
			return false
		}
		select {
		case <-ctx.Done():
		case <-time.After(slowLook / 2):
		}
	}
	return true
}

// stalled waits for a worker or for Temporal, unless the piece has been seen through.
func (f *follower) stalled(ctx context.Context, cause func() string) error {
	if !f.idle.IsZero() && time.Since(f.idle) > slowLook && time.Since(f.searched) > askAgain {
		f.searched = time.Now()
		if _, last, err := f.shelf().Onward(ctx, f.Piece.Played); err == nil && last.Ended() {
			return errComplete
		}
	}
	return f.wait(cause)
}

func (*follower) ask(ctx context.Context, question func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, quiet)
	defer cancel()
	return question(ctx)
}

// look acts on the latest heartbeat. An outage is waited out.
func (f *follower) look(ctx context.Context) error {
	var seen Sighting
	err := f.ask(ctx, func(ctx context.Context) (err error) {
		seen, err = f.client.temporal.Look(ctx, f.Piece.Order.Piece)
		return err
	})
	if err != nil {
		return f.stalled(ctx, func() string { return f.client.Address() + " does not answer" })
	}
	if want := seen.Mark.Want; want != (Ref{}) && want != f.answered && !seen.Queued {
		if err = f.supply(ctx, f.job, want); err == nil {
			f.answered = want
		}
	}
	if err == nil {
		err = f.playTo(ctx, seen.Mark.Tape)
	}
	switch {
	case errors.Is(err, ErrStore):
		return f.wait(func() string {
			return ErrStore.Error() + " (" + ShownURL(f.client.BlobURL) + "); see why with: belay doctor"
		})
	case err == nil && seen.Queued:
		return f.stalled(ctx, func() string { return f.whyQueued(ctx, seen) })
	}
	return errors.Join(err, f.endWait())
}

func (f *follower) endWait() error {
	if !f.idle.IsZero() {
		f.waited, f.idle = f.waited+time.Since(f.idle), time.Time{}
	}
	if f.said == "" || f.Resumed == nil {
		return nil
	}
	f.said = ""
	return f.Resumed()
}

// wait says why, once for each cause, when it has lasted a while.
func (f *follower) wait(cause func() string) error {
	if f.idle = cmp.Or(f.idle, time.Now()); time.Since(f.idle) < quiet || time.Since(f.asked) < askAgain || f.Waiting == nil {
		return nil
	}
	why := cause()
	if f.asked = time.Now(); why == f.said {
		return nil
	}
	f.said = why
	return f.Waiting(why)
}

func (f *follower) whyQueued(ctx context.Context, seen Sighting) string {
	var workers []Worker
	err := f.ask(ctx, func(ctx context.Context) (err error) {
		workers, err = f.client.temporal.Workers(ctx, f.Piece.Queue)
		return err
	})
	switch {
	case seen.Untouched || err == nil && len(workers) == 0:
		return f.client.NoWorker(f.Piece.Queue)
	case seen.Setback != "":
		return text.Line(seen.Setback, 300) + ", and no other has taken over yet; if there is none, " + f.client.startOne()
	}
	return "every worker on the queue " + f.Piece.Queue + " is busy"
}
