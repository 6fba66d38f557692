// Package fleet runs sandboxes on other machines. Each start of a sandbox is a job:
// one Temporal workflow, whose data go through a blob store and are named by hash.
//
// A worker writes what happens to a log, a chain of segments whose end it names in its heartbeats.
// A job that is run again continues that chain, so there is one history. The coordinator
// plays the log, and trusts it no more than a sandbox.
package fleet

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/belay-run/belay/internal/fault"
)

// Program is the build of belay that links the Drivers. Their libraries would slow every start of belay itself.
const Program = "belay-fleet"

// Drivers connects to Temporal and to blob stores. Connections last as long as the process.
type Drivers interface {
	Temporal() (Temporal, error)
	Bucket(ctx context.Context, url string) (Bucket, error)
}

type driversKey struct{}

// With returns a context that carries the drivers.
func With(ctx context.Context, b Drivers) context.Context {
	return context.WithValue(ctx, driversKey{}, b)
}

// DriversOf returns the drivers that ctx carries. Its error says how to install them.
func DriversOf(ctx context.Context) (Drivers, error) {
	if b, ok := ctx.Value(driversKey{}).(Drivers); ok {
		return b, nil
	}
	return nil, fault.Usage.Errorf("the fleet needs the program %s beside belay; "+
		"install it as you did belay, such as with: go install ./cmd/%[1]s", Program)
}

// Bucket is a blob store. A key that it lacks gives fs.ErrNotExist.
type Bucket interface {
	Put(ctx context.Context, key string, content io.Reader) error
	Get(ctx context.Context, key string) (io.ReadCloser, error)
	// List returns the whole key as each Ref's Name.
	List(ctx context.Context, prefix string) ([]Ref, error)
	Delete(ctx context.Context, key string) error
}

// Temporal queues jobs, and runs them again when a worker dies. A retry does not cure an error of kind fault.Usage.
type Temporal interface {
	// Address names the server and the namespace.
	Address() string
	// Start does nothing for a job that has been started before.
	Start(ctx context.Context, queue string, order Order) error
	Await(ctx context.Context, id JobID) (Result, error)
	Describe(ctx context.Context, id JobID) (Status, error)
	Cancel(ctx context.Context, id JobID) error
	Workers(ctx context.Context, queue string) ([]Worker, error)
	// Serve takes jobs until ctx ends, and returns when the running ones are over.
	Serve(ctx context.Context, opts ServeOptions, handle Handler) error
}

var (
	// ErrUnknown means that Temporal has no workflow for a job.
	ErrUnknown = errors.New("no such workflow")
	// ErrCancelled is the cause of a handler's context when the coordinator has asked for a stop.
	ErrCancelled = errors.New("the coordinator asked for a stop")
)

// Result is how a workflow ended.
type Result struct {
	Position Position
	// Failure is set if no worker finished the job.
	Failure   string
	Cancelled bool
}

// Status is the state of a workflow at one moment.
type Status struct {
	Position Position
	// Untouched is true if no worker has ever answered, and Queued if no worker has the job now.
	Untouched, Queued bool
	Over              bool
	// LastFailure is why the last worker gave the job up.
	LastFailure string
}

// Worker is a worker that has polled a queue recently.
type Worker struct {
	Name  string    `json:"name"`
	Queue string    `json:"queue"`
	Seen  time.Time `json:"seen"`
}

// ServeOptions says what one worker serves.
type ServeOptions struct {
	Name string
	// Slots says how many jobs the worker takes at a time from each queue.
	Slots map[string]int
	// Ready is called once the worker is polling.
	Ready func()
	Warn  func(message string)
}

// Handler runs a job. Any error but a RetryError ends the workflow, and its text enters Temporal's history.
type Handler func(ctx context.Context, run JobRun) (Position, error)

// JobRun is one run of a job's activity.
type JobRun struct {
	Order Order
	// Number counts from 1, and Last is the latest heartbeat of an earlier run.
	Number int
	Last   Position
	Beat   func(Position)
}

// RetryError means that a worker has given a job up. The job is offered again after Wait.
type RetryError struct {
	Why  string
	Wait time.Duration
}

func (e RetryError) Error() string { return e.Why }
