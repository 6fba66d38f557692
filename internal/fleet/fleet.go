// Package fleet runs a sandbox's starts on other machines. Each start is a piece:
// one workflow, whose data travel through a blob store and are named by hash.
//
// A worker says what happens in a tape, a chain of segments whose end it names
// in its heartbeats. A piece that is run again continues that chain, so there is
// one history. The coordinator plays it, and trusts it no more than a sandbox.
package fleet

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/belay-run/belay/internal/fault"
)

// Program is the build of belay that has a Backend. Its libraries would slow every start of belay itself.
const Program = "belay-fleet"

// Backend connects to Temporal and to blob stores. Connections last as long as the process.
type Backend interface {
	Temporal() (Temporal, error)
	Bucket(ctx context.Context, url string) (Bucket, error)
}

type backendKey struct{}

// With makes a fleet reachable for all that is done under ctx.
func With(ctx context.Context, b Backend) context.Context {
	return context.WithValue(ctx, backendKey{}, b)
}

// BackendOf is the one that ctx was given.
func BackendOf(ctx context.Context) (Backend, error) {
	if b, ok := ctx.Value(backendKey{}).(Backend); ok {
		return b, nil
	}
	return nil, fault.Usage.Errorf("the fleet needs the program %s beside belay; install it as you did belay, such as with: go install ./cmd/%[1]s", Program)
}

// Bucket is a blob store. A key that it lacks gives fs.ErrNotExist.
type Bucket interface {
	Put(ctx context.Context, key string, content io.Reader) error
	Get(ctx context.Context, key string) (io.ReadCloser, error)
	// List gives each key whole, as the Name.
	List(ctx context.Context, prefix string) ([]Ref, error)
	Delete(ctx context.Context, key string) error
}

// Temporal queues pieces, and runs them again when a worker dies. An error of
// kind fault.Usage will not pass by itself.
type Temporal interface {
	// Address names the server and the namespace.
	Address() string
	// Start does nothing for a piece that has been started before.
	Start(ctx context.Context, queue string, order Order) error
	Await(ctx context.Context, id PieceID) (Ending, error)
	Look(ctx context.Context, id PieceID) (Sighting, error)
	Cancel(ctx context.Context, id PieceID) error
	Workers(ctx context.Context, queue string) ([]Worker, error)
	// Serve takes pieces until ctx ends, and returns when those that it has taken are over.
	Serve(ctx context.Context, station Station, handle Handler) error
}

var (
	// ErrUnknown is Temporal's answer about a piece that it does not have.
	ErrUnknown = errors.New("no such workflow")
	// ErrCancelled is the cause of a handler's context when the coordinator has asked for a stop.
	ErrCancelled = errors.New("the coordinator asked for a stop")
)

// Ending is how a workflow ended.
type Ending struct {
	Mark Mark
	// Failure is set where no worker saw the piece through.
	Failure   string
	Cancelled bool
}

// Sighting is a workflow at one moment.
type Sighting struct {
	Mark Mark
	// Untouched says that no worker has answered at all, and Queued that none has the piece now.
	Untouched, Queued bool
	Over              bool
	// Setback is why the last worker let go of it.
	Setback string
}

// Worker is one that has asked a queue for work lately.
type Worker struct {
	Name  string    `json:"name"`
	Queue string    `json:"queue"`
	Seen  time.Time `json:"seen"`
}

// Station is what one worker serves.
type Station struct {
	Name string
	// Slots says how many pieces it takes at a time from each queue.
	Slots map[string]int
	// Ready is called when it has begun to ask for work.
	Ready func()
	Warn  func(message string)
}

// Handler runs a piece. Any error but a Setback ends the workflow, and its text enters the history.
type Handler func(ctx context.Context, turn Turn) (Mark, error)

// Turn is one run of a piece's activity.
type Turn struct {
	Order Order
	// Number counts from 1, and Last is the latest heartbeat of an earlier run.
	Number int
	Last   Mark
	Beat   func(Mark)
}

// Setback is a worker's letting go of a piece, which is offered again after Wait.
type Setback struct {
	Why  string
	Wait time.Duration
}

func (s Setback) Error() string { return s.Why }
