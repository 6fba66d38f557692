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
	// A new job is polled often, since its worker may be waiting for the repository.
	quickPoll, slowPoll = 20 * time.Millisecond, time.Second
	// quiet is how long a wait lasts before it is reported, and askAgain how often its cause is looked up.
	quiet, askAgain = 3 * time.Second, 5 * time.Second
	// stopTimeout is how long a stopped job gets to bring its work back.
	stopTimeout = 45 * time.Second
)

// Outcome is how a job went.
type Outcome struct {
	box.Outcome
	// Cancelled is true if the job was stopped, or never started.
	Cancelled bool
	Refused   []policy.Host
	Notes     []string
	// Waited is how long the job had no worker.
	Waited time.Duration
}

// follower follows one job.
type follower struct {
	*player
	stop context.Context
	// answered is the worker's last request for objects that has been supplied.
	answered Ref
	// idle is when the current wait began, asked is when its cause was last looked up, and said is the cause that was reported.
	idle, asked time.Time
	said        string
	waited      time.Duration
	// searched is when the blob store was last searched for the end of the log.
	searched time.Time
}

// Follow starts the recorded job, or attaches to it, and plays its log to the end.
// When stop ends, the job is cancelled. After an error the job may still be running, and can be followed again.
func (d *Dispatcher) Follow(stop context.Context, op box.Op) (outcome Outcome, err error) {
	ctx := context.WithoutCancel(stop)
	if !d.Current.active() {
		return Outcome{Cancelled: true}, d.close(ctx)
	}
	f := &follower{stop: stop, player: &player{Dispatcher: d, op: op, tried: map[Ref]error{}}}
	if f.job, err = GetJSON[JobSpec](ctx, d.store(), d.Current.Order.Spec); err != nil {
		return outcome, d.failed(ctx, err)
	}
	result, err := f.await(ctx)
	crash.At(crash.PieceEnded)
	if err == nil {
		outcome, err = f.finish(ctx, result)
	}
	err = errors.Join(err, f.endWait())
	outcome.Waited = f.waited
	if err != nil && !d.Current.Over {
		return outcome, d.failed(ctx, err)
	}
	if closeErr := d.close(ctx); closeErr != nil {
		outcome.Notes = append(outcome.Notes, "the next run cleans the blob store up: "+closeErr.Error())
	}
	return outcome, err
}

// failed cancels a job that cannot be followed. A job with unreadable blobs is dropped, so that the task can go on.
func (d *Dispatcher) failed(ctx context.Context, cause error) error {
	limited, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	_ = d.client.temporal.Cancel(limited, d.Current.Order.ID) // Whoever follows it next, or the janitor, tries again.
	if unreadable(cause) {
		d.Current = nil
		cause = fmt.Errorf("%w; the task goes on from its last checkpoint that came back whole", cause)
		return sandbox.Unavailable{Cause: errors.Join(cause, d.close(ctx))}
	} else if errors.Is(cause, ErrStore) || fault.KindOf(cause) == fault.Usage {
		return sandbox.Unavailable{Cause: cause}
	}
	return cause
}

// close deletes a job's blobs, then forgets the job even if that failed. The janitor deletes what is left.
func (d *Dispatcher) close(ctx context.Context) (err error) {
	if d.Current != nil {
		var blobs []Ref
		if blobs, err = d.store().List(ctx, ""); err == nil {
			err = d.store().Delete(ctx, blobs)
		}
	}
	d.Current = nil
	d.box.OnFleet, d.box.Dirty = false, d.Rejected != nil
	return errors.Join(err, d.box.Save(), d.save())
}

// watch starts the workflow and waits for its end, through any outage of Temporal.
func (f *follower) watch(ctx context.Context, queue string, order Order) (result Result, err error) {
	for ctx.Err() == nil {
		err = nil
		if f.stop.Err() == nil {
			err = f.client.temporal.Start(ctx, queue, order)
			crash.At(crash.PieceStarted)
		}
		if err == nil {
			result, err = f.client.temporal.Await(ctx, order.ID)
		}
		if errors.Is(err, ErrUnknown) && f.stop.Err() != nil {
			return Result{Cancelled: true}, nil //nolint:nilerr // The job was stopped before it began.
		} else if err == nil || fault.KindOf(err) == fault.Usage {
			break
		}
		time.Sleep(slowPoll / 2)
	}
	return result, err
}

func (f *follower) await(ctx context.Context) (Result, error) {
	watching, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	queue, order, store := f.Current.Queue, f.Current.Order, f.store()
	var result Result
	go func() {
		var err error
		result, err = f.watch(watching, queue, order)
		ended <- err
	}()
	unstopped := make(chan struct{})
	// The blobs are deleted next, so no stop blob may still be uploading when this returns.
	var cancelling sync.WaitGroup
	defer cancelling.Wait()
	defer cancel()
	cancelling.Go(func() {
		select {
		case <-watching.Done():
		case <-f.stop.Done():
			if !f.keepCancelling(watching, store) {
				close(unstopped)
			}
		}
	})
	for began := time.Now(); ; {
		select {
		case err := <-ended:
			return result, err
		case <-unstopped:
			err := fmt.Errorf("%w, and the fleet has not confirmed the stop; the next run takes the work up", context.Cause(f.stop))
			return Result{}, sandbox.Unavailable{Cause: err}
		case <-time.After(min(max(time.Since(began)/10, quickPoll), slowPoll)):
		}
		if err := f.poll(ctx); errors.Is(err, errComplete) {
			_ = f.cancel(ctx, order.ID) // Otherwise the next worker ends it.
			return Result{}, nil
		} else if err != nil {
			return Result{}, err
		}
	}
}

// errComplete means that the log has its last entry, though Temporal does not say so.
var errComplete = errors.New("the tape is complete")

func (f *follower) cancel(ctx context.Context, id JobID) error {
	ctx, cancel := context.WithTimeout(ctx, quiet)
	defer cancel()
	return f.client.temporal.Cancel(ctx, id)
}

// keepCancelling cancels the job until ctx ends, since its worker may die before it acts. It returns false if it times out.
func (f *follower) keepCancelling(ctx context.Context, store JobStore) bool {
	began := time.Now()
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), quiet)
	asked := store.AskStop(limited) == nil
	cancel()
	for ctx.Err() == nil {
		asked = f.cancel(ctx, store.Job) == nil || asked
		if waited := time.Since(began); waited > stopTimeout || !asked && waited > askTimeout {
			return false
		}
		select {
		case <-ctx.Done():
		case <-time.After(slowPoll / 2):
		}
	}
	return true
}

// stalled records a wait for a worker or for Temporal. It returns errComplete if the log shows that the job is over.
func (f *follower) stalled(ctx context.Context, cause func() string) error {
	if !f.idle.IsZero() && time.Since(f.idle) > slowPoll && time.Since(f.searched) > askAgain {
		f.searched = time.Now()
		if _, last, err := f.store().LogEnd(ctx, f.Current.Played); err == nil && last.Ended() {
			return errComplete
		}
	}
	return f.wait(cause)
}

// poll acts on the latest heartbeat. An outage counts as a wait, not as an error.
func (f *follower) poll(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, quiet)
	seen, err := f.client.temporal.Describe(limited, f.Current.Order.ID)
	cancel()
	if err != nil {
		return f.stalled(ctx, func() string { return f.client.Address() + " does not answer" })
	}
	if want := seen.Position.Want; want != (Ref{}) && want != f.answered && !seen.Queued {
		if err = f.supply(ctx, f.job, want); err == nil {
			f.answered = want
		}
	}
	if err == nil {
		err = f.playTo(ctx, seen.Position.Log)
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
		f.waited += time.Since(f.idle)
		f.idle = time.Time{}
	}
	if f.said == "" || f.Resumed == nil {
		return nil
	}
	f.said = ""
	return f.Resumed()
}

// wait tells the caller about a wait that has lasted a while, once for each cause.
func (f *follower) wait(cause func() string) error {
	f.idle = cmp.Or(f.idle, time.Now())
	if time.Since(f.idle) < quiet || time.Since(f.asked) < askAgain || f.Waiting == nil {
		return nil
	}
	why := cause()
	f.asked = time.Now()
	if why == f.said {
		return nil
	}
	f.said = why
	return f.Waiting(why)
}

func (f *follower) whyQueued(ctx context.Context, seen Status) string {
	ctx, cancel := context.WithTimeout(ctx, quiet)
	defer cancel()
	workers, err := f.client.temporal.Workers(ctx, f.Current.Queue)
	switch {
	case seen.Untouched || err == nil && len(workers) == 0:
		return f.client.NoWorker(f.Current.Queue)
	case seen.LastFailure != "":
		return text.Line(seen.LastFailure, 300) + ", and no other has taken over yet; if there is none, " + f.client.startOne()
	}
	return "every worker on the queue " + f.Current.Queue + " is busy"
}
