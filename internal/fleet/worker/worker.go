// Package worker runs the fleet's pieces. It holds model credentials and never
// git's: a clone is made from a cache and from blobs, and what it makes goes back as blobs.
package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/version"
)

const (
	// maxTurns is how often a piece is offered before a worker's own failure ends it.
	maxTurns = 8
	// An upload is tried for storeTimeout, while the agent waits, or for startTimeout once that has been stopped.
	storeTimeout, startTimeout = 10 * time.Minute, 30 * time.Second
	// stopPoll is how often the blob store is asked for an order to stop.
	stopPoll = 5 * time.Second
)

var errHandOver = errors.New("the worker is shutting down")

// Options shape a worker.
type Options struct {
	Name, Dir, BlobURL, Queue string
	// Tasks and Reproductions are how many pieces of each it takes at a time.
	Tasks, Reproductions int
	// Kind is Host to let each project's policy choose.
	Kind task.Executor
	// Account adds this machine's way to a provider.
	Account func(agent.Config) agent.Config
	Masker  transcript.Masker
	// HandOver ends when the pieces that are running are to go to other workers.
	HandOver context.Context
	// Ready is called once it is known to work, and Say with each line of its log.
	Ready func(address string)
	Say   func(line string)
}

type worker struct {
	Options
	bucket fleet.Bucket
	// tidying waits for the clones that are being deleted.
	tidying sync.WaitGroup
	mu      sync.Mutex
	// ready has the sandboxes that passed their probe lately.
	ready map[string]probed
}

// Serve takes pieces until ctx ends, and returns when those that it has taken are over.
func Serve(ctx context.Context, opts Options) (err error) {
	w := &worker{Options: opts, ready: map[string]probed{}}
	backend, err := fleet.BackendOf(ctx)
	if err != nil {
		return err
	}
	temporal, err := backend.Temporal()
	if err != nil {
		return err
	}
	if w.bucket, err = backend.Bucket(ctx, opts.BlobURL); err != nil {
		return err
	}
	if err := os.MkdirAll(w.path(boxesDir), 0o700); err != nil {
		return fault.Usage.Errorf("%w; name another directory with --dir", err)
	}
	if w.Dir, err = filepath.EvalSymlinks(w.Dir); err != nil {
		return err
	}
	if err := fleet.CheckBucket(ctx, w.bucket, opts.BlobURL); err != nil {
		return err
	}
	if err := w.awaitTemporal(ctx, temporal); err != nil {
		return err
	}
	defer w.tidying.Wait()
	w.tidying.Go(func() { w.sweepHourly(ctx) })
	slots := map[string]int{opts.Queue: opts.Tasks, fleet.ReproductionQueue(opts.Queue): opts.Reproductions}
	return temporal.Serve(ctx, fleet.Station{Name: opts.Name, Slots: slots, Ready: func() { opts.Ready(temporal.Address()) }, Warn: opts.Say}, w.handle)
}

func (w *worker) path(names ...string) string {
	return filepath.Join(append([]string{w.Dir}, names...)...)
}

func (w *worker) sayf(id fleet.PieceID, format string, args ...any) {
	w.Say(w.Masker.Mask(fmt.Sprintf("%s: %s", id, fmt.Sprintf(format, args...))))
}

// handle gives Temporal only words of its own. An error's text may hold a secret, and goes to the log and the tape.
func (w *worker) handle(ctx context.Context, turn fleet.Turn) (fleet.Mark, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.HandOver, func() { cancel(errHandOver) })()
	id, began := turn.Order.Piece, time.Now()
	complain := sync.OnceFunc(func() { w.sayf(id, "%v, and is tried again", fleet.ErrStore) })
	shelf := fleet.Shelf{Bucket: w.bucket, Piece: id, Insist: func(failing time.Duration) bool {
		complain()
		return failing < startTimeout || failing < storeTimeout && ctx.Err() == nil
	}}
	r := newRecorder(ctx, shelf, turn, w.Masker)
	defer r.stop()
	w.sayf(id, "taken")
	heedStop(ctx, shelf, cancel)
	r.every(stopPoll, func() { heedStop(ctx, shelf, cancel) })
	job, err := w.open(ctx, turn, r)
	if err == nil && !r.ended {
		err = (&piece{worker: w, recorder: r, job: job, id: id, again: r.standing.Runs > 0}).run(ctx)
	}
	if err == nil {
		w.sayf(id, "ended after %s", time.Since(began).Round(time.Millisecond))
		return r.mark(), nil
	}
	w.sayf(id, "%v", err)
	return w.letGo(ctx, turn, r, err)
}

// letGo ends a run that failed. What only this worker lacks, another may have, so a refusal comes after some turns.
func (w *worker) letGo(ctx context.Context, turn fleet.Turn, r *recorder, cause error) (fleet.Mark, error) {
	setback := func(why string, wait time.Duration) (fleet.Mark, error) {
		return r.mark(), fleet.Setback{Why: "the worker " + w.Name + " " + why, Wait: wait}
	}
	const noStore = "cannot use its blob store"
	switch {
	case errors.Is(context.Cause(ctx), fleet.ErrCancelled):
		return r.mark(), fleet.ErrCancelled
	case errors.Is(context.Cause(ctx), errHandOver):
		return setback("has shut down", 0)
	case ctx.Err() != nil:
		return setback("lost touch with Temporal", 0)
	case errors.Is(cause, errUnanswered):
		return setback("got no answer from the coordinator", supplyTimeout)
	case errors.Is(cause, fleet.ErrStore):
		return setback(noStore, 5*time.Second)
	case turn.Number < maxTurns:
		return setback("could not run it (see its log)", 0)
	case errors.Is(cause, fleet.ErrNewer):
		return r.mark(), fmt.Errorf("the worker %s runs belay %s, which is too old for this work; upgrade it to belay %s", w.Name, version.Current().Version, turn.Order.Version)
	case !r.opened && errors.Is(cause, fleet.ErrMissing):
		return r.mark(), fmt.Errorf("the worker %s does not find the work in its blob store; give it the project's fleet.blob_url as --blob-url", w.Name)
	case !r.opened:
		return r.mark(), fmt.Errorf("the worker %s cannot read the work; see its log", w.Name)
	}
	if err := r.end(fleet.End{Refusal: fmt.Sprintf("on the worker %s: %v", w.Name, cause)}); err != nil {
		w.sayf(turn.Order.Piece, "%v", err)
		return setback(noStore, 5*time.Second)
	}
	return r.mark(), nil
}

// heedStop ends a run when the coordinator leaves word in the blob store.
func heedStop(ctx context.Context, shelf fleet.Shelf, cancel context.CancelCauseFunc) {
	if asked, _ := shelf.Has(ctx, fleet.StopBlob); asked { // If the store fails, the uploads say so.
		cancel(fleet.ErrCancelled)
	}
}

// awaitTemporal gives a server that is just starting some time.
func (w *worker) awaitTemporal(ctx context.Context, temporal fleet.Temporal) error {
	for began, said := time.Now(), false; ; said = true {
		// The server caches its answer, so asking about the real queue would hide this worker for a while.
		_, err := fleet.WorkersOn(ctx, temporal, w.Queue+"-check")
		if !errors.Is(err, fleet.ErrNoAnswer) || time.Since(began) > startTimeout || ctx.Err() != nil {
			return err
		} else if !said {
			w.Say(fmt.Sprintf("waiting up to %s, since %v", startTimeout, err))
		}
		time.Sleep(time.Second / 2)
	}
}

// open reads the job, and finds how far earlier runs have come.
func (w *worker) open(ctx context.Context, turn fleet.Turn, r *recorder) (job fleet.Job, err error) {
	if turn.Order.Format > fleet.Format {
		return job, fleet.ErrNewer
	}
	if job, err = fleet.GetJSON[fleet.Job](ctx, r.shelf, turn.Order.Job); err == nil {
		err = r.open(ctx)
	}
	if err == nil && !r.ended && r.standing.Runs >= fleet.MaxRuns {
		err = fault.Usage.Errorf("the work was cut off %d times; look at the workers' logs and memory", fleet.MaxRuns)
	}
	return job, err
}
