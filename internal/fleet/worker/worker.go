// Package worker runs the fleet's jobs. It holds model credentials and never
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
	// maxTries is how often a job is offered before a worker's own failure ends it.
	maxTries = 8
	// An upload is retried for storeTimeout while the agent waits, or for startTimeout once the agent has been stopped.
	storeTimeout, startTimeout = 10 * time.Minute, 30 * time.Second
	// stopPoll is how often the blob store is asked for an order to stop.
	stopPoll = 5 * time.Second
)

var errHandOver = errors.New("the worker is shutting down")

// Options configure a worker.
type Options struct {
	Name, Dir, BlobURL, Queue string
	// Tasks and Reproductions are how many jobs of each kind the worker takes at a time.
	Tasks, Reproductions int
	// Kind is Host to let each project's policy choose.
	Kind task.Executor
	// Account adds this machine's credentials and base URL to an agent's config.
	Account func(agent.Config) agent.Config
	Masker  transcript.Masker
	// HandOver ends when the jobs that are running are to go to other workers.
	HandOver context.Context
	// Ready is called once the worker is polling, and Say with each line of its own log.
	Ready func(address string)
	Say   func(line string)
}

type worker struct {
	Options
	bucket fleet.Bucket
	// cleanups waits for the clones that are being deleted.
	cleanups sync.WaitGroup
	mu       sync.Mutex
	// ready has the sandboxes that passed their probe lately.
	ready map[string]probed
}

// Serve takes jobs until ctx ends, and returns when the running ones are over.
func Serve(ctx context.Context, opts Options) (err error) {
	w := &worker{Options: opts, ready: map[string]probed{}}
	drivers, err := fleet.DriversOf(ctx)
	if err != nil {
		return err
	}
	temporal, err := drivers.Temporal()
	if err != nil {
		return err
	}
	if w.bucket, err = drivers.Bucket(ctx, opts.BlobURL); err != nil {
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
	defer w.cleanups.Wait()
	w.cleanups.Go(func() { w.sweepHourly(ctx) })
	slots := map[string]int{opts.Queue: opts.Tasks, fleet.ReproductionQueue(opts.Queue): opts.Reproductions}
	ready := func() { opts.Ready(temporal.Address()) }
	return temporal.Serve(ctx, fleet.ServeOptions{Name: opts.Name, Slots: slots, Ready: ready, Warn: opts.Say}, w.handle)
}

func (w *worker) path(names ...string) string {
	return filepath.Join(append([]string{w.Dir}, names...)...)
}

func (w *worker) sayf(id fleet.JobID, format string, args ...any) {
	w.Say(w.Masker.Mask(fmt.Sprintf("%s: %s", id, fmt.Sprintf(format, args...))))
}

// handle runs one job. Temporal gets only fixed messages, since an error's text may hold a secret; that text is masked and logged.
func (w *worker) handle(ctx context.Context, run fleet.JobRun) (fleet.Position, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(w.HandOver, func() { cancel(errHandOver) })()
	id, began := run.Order.ID, time.Now()
	complain := sync.OnceFunc(func() { w.sayf(id, "%v, and is tried again", fleet.ErrStore) })
	store := fleet.JobStore{Bucket: w.bucket, Job: id, Retry: func(failing time.Duration) bool {
		complain()
		return failing < startTimeout || failing < storeTimeout && ctx.Err() == nil
	}}
	r := newRecorder(ctx, store, run, w.Masker)
	defer r.stop()
	w.sayf(id, "taken")
	checkStop(ctx, store, cancel)
	r.every(stopPoll, func() { checkStop(ctx, store, cancel) })
	job, err := w.open(ctx, run, r)
	if err == nil && !r.ended {
		err = (&jobRun{worker: w, recorder: r, job: job, id: id, again: r.progress.Runs > 0}).run(ctx)
	}
	if err == nil {
		w.sayf(id, "ended after %s", time.Since(began).Round(time.Millisecond))
		return r.position(), nil
	}
	w.sayf(id, "%v", err)
	return w.giveUp(ctx, run, r, err)
}

// giveUp ends a run that failed. Another worker may have what this one lacks, so the job itself fails only after maxTries.
func (w *worker) giveUp(ctx context.Context, run fleet.JobRun, r *recorder, cause error) (fleet.Position, error) {
	retry := func(why string, wait time.Duration) (fleet.Position, error) {
		return r.position(), fleet.RetryError{Why: "the worker " + w.Name + " " + why, Wait: wait}
	}
	const noStore = "cannot use its blob store"
	switch {
	case errors.Is(context.Cause(ctx), fleet.ErrCancelled):
		return r.position(), fleet.ErrCancelled
	case errors.Is(context.Cause(ctx), errHandOver):
		return retry("has shut down", 0)
	case ctx.Err() != nil:
		return retry("lost touch with Temporal", 0)
	case errors.Is(cause, errUnanswered):
		return retry("got no answer from the coordinator", supplyTimeout)
	case errors.Is(cause, fleet.ErrStore):
		return retry(noStore, 5*time.Second)
	case run.Number < maxTries:
		return retry("could not run it (see its log)", 0)
	case errors.Is(cause, fleet.ErrNewer):
		return r.position(), fmt.Errorf("the worker %s runs belay %s, which is too old for this work; upgrade it to belay %s",
			w.Name, version.Current().Version, run.Order.Version)
	case !r.opened && errors.Is(cause, fleet.ErrMissing):
		return r.position(), fmt.Errorf("the worker %s does not find the work in its blob store; "+
			"give it the project's fleet.blob_url as --blob-url", w.Name)
	case !r.opened:
		return r.position(), fmt.Errorf("the worker %s cannot read the work; see its log", w.Name)
	}
	if err := r.end(fleet.End{Refusal: fmt.Sprintf("on the worker %s: %v", w.Name, cause)}); err != nil {
		w.sayf(run.Order.ID, "%v", err)
		return retry(noStore, 5*time.Second)
	}
	return r.position(), nil
}

// checkStop cancels a run if the coordinator has written a stop blob.
func checkStop(ctx context.Context, store fleet.JobStore, cancel context.CancelCauseFunc) {
	if asked, _ := store.Has(ctx, fleet.StopBlob); asked { // If the store fails, the uploads say so.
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
func (w *worker) open(ctx context.Context, run fleet.JobRun, r *recorder) (job fleet.JobSpec, err error) {
	if run.Order.Format > fleet.Format {
		return job, fleet.ErrNewer
	}
	if job, err = fleet.GetJSON[fleet.JobSpec](ctx, r.store, run.Order.Spec); err == nil {
		err = r.open(ctx)
	}
	if err == nil && !r.ended && r.progress.Runs >= fleet.MaxRuns {
		err = fault.Usage.Errorf("the work was cut off %d times; look at the workers' logs and memory", fleet.MaxRuns)
	}
	return job, err
}
