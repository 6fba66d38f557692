package attempt

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// listenEvery is how often an attempt looks whether a person has told or stopped its task.
const listenEvery = 250 * time.Millisecond

var (
	// ErrTold interrupts a step for a message that its agent is to get.
	ErrTold = errors.New("a person has sent the task a message")
	// errStopped interrupts the whole attempt.
	errStopped = errors.New("a person has stopped the task")
)

// UntilStopped returns a context that also ends when a person stops the task.
func (r *Run) UntilStopped(ctx context.Context, id task.ID) (_ context.Context, release func()) {
	return r.listen(ctx, id, errStopped, func(heard store.Heard) bool { return heard.StoppedIn == r.ID })
}

// UntilTold returns a context that also ends, with [ErrTold], when the task gets a message that the attempt has not read.
func (a *Attempt) UntilTold(ctx context.Context) (_ context.Context, release func()) {
	read := len(a.Task.Messages)
	return a.Run.listen(ctx, a.Task.ID, ErrTold, func(heard store.Heard) bool { return heard.Messages > read })
}

func (r *Run) listen(ctx context.Context, id task.ID, cause error, ends func(store.Heard) bool) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(listenEvery):
			}
			// A store that cannot be read fails the attempt's own next use of it.
			if heard, err := r.heard(ctx, id); err == nil && ends(heard) {
				cancel(cause)
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		listening.Wait()
	}
}

func (r *Run) heard(ctx context.Context, id task.ID) (store.Heard, error) {
	return store.Read(ctx, r.Home.Store, func(tx *store.Tx) (store.Heard, error) { return tx.Heard(id) })
}

// ReadMessages brings the task's messages up to date, and reports whether one is still to be sent.
func (a *Attempt) ReadMessages(ctx context.Context) (unsent bool, err error) {
	heard, err := a.Run.heard(ctx, a.Task.ID)
	if err != nil {
		return false, err
	}
	if heard.Messages > len(a.Task.Messages) {
		stored, err := a.Home.Task(ctx, a.Task.ID)
		if err != nil {
			return false, err
		}
		a.Task.Messages, a.Task.Guidance = stored.Messages, stored.Guidance
	}
	return slices.ContainsFunc(a.Task.Messages, record.Message.Unsent), nil
}

// WriteSent records that the agent is being given the messages that the attempt has read.
func (a *Attempt) WriteSent(tx *store.Tx) error {
	read, unsent := len(a.Task.Messages), len(a.Task.Messages.Unsent())
	if unsent == 0 {
		return nil
	}
	a.Task.Messages.MarkSent(a.Row.Number)
	mark := a.Change(func(t *record.Task) { t.Messages[:read].MarkSent(a.Row.Number) })
	return store.Steps(mark, a.Event(journal.TaskSteered, a.Detail("is given "+text.Count(unsent, "message"))))(tx)
}
