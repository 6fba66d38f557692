package runs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/store"
)

// stopPoll is how often Stop looks whether the run has ended.
const stopPoll = 25 * time.Millisecond

// Stopped is what became of a request to stop.
type Stopped struct {
	// PID is 0 if no run was going.
	PID int `json:"pid"`
	// Ended is false while its tasks finish.
	Ended bool `json:"ended"`
	// OnFleet counts the agents and commands that a killed run had left at work there.
	OnFleet int `json:"on_fleet,omitempty"`
	// Orphans counts the processes that it had left on this machine.
	Orphans int `json:"orphans,omitempty"`
	// Saved says that its work was saved, and its tasks requeued.
	Saved bool `json:"saved,omitempty"`
}

// Stop ends the project's run as Ctrl-C would, and waits for that. With
// afterTask it only asks the run to start no other task.
func (h Handler) Stop(ctx context.Context, afterTask bool) (Stopped, error) {
	if err := errors.Join(app.MayChange(h.Home.Dir), h.checkRun(ctx)); err != nil {
		return Stopped{}, err
	}
	var asked int
	// A store that cannot be written must not keep a run from stopping.
	var recordErr error
	for ; ctx.Err() == nil; time.Sleep(stopPoll) {
		pid, running, err := h.Home.Dir.Runner()
		switch {
		case err == nil && !running && asked == 0:
			return h.stopLeftovers(ctx, afterTask)
		case err != nil || !running || asked != 0 && pid != asked:
			return Stopped{PID: asked, Ended: err == nil}, errors.Join(err, recordErr)
		// A hub holds the lock itself while it recovers a run.
		case pid == 0 || pid == os.Getpid() || asked != 0:
		case afterTask:
			return Stopped{PID: pid}, errors.Join(h.Home.Dir.AskStop(pid), h.recordStop(ctx, "the run is to start no more tasks"))
		default:
			asked = pid
			if err := proc.Terminate(pid); err != nil {
				return Stopped{PID: pid}, err
			}
			recordErr = h.recordStop(ctx, "the run is to stop now")
		}
	}
	return Stopped{PID: asked}, context.Cause(ctx)
}

func (h Handler) recordStop(ctx context.Context, message string) error {
	return h.Home.Update(ctx, func(tx *store.Tx) error { return tx.Record(journal.StopAsked, 0, journal.Detail{Message: message}) })
}

// stopLeftovers ends what a killed run left at work, and saves the work that is on this machine.
func (h Handler) stopLeftovers(ctx context.Context, afterTask bool) (stopped Stopped, err error) {
	if stopped.Orphans, err = engine.Orphans(ctx, h.Home); err != nil || afterTask {
		stopped.Ended = err == nil && stopped.Orphans == 0
		return stopped, err
	}
	if stopped.Orphans > 0 {
		err = engine.EndOrphans(ctx, h.Home)
	}
	var fleetErr error
	stopped.OnFleet, fleetErr = backends.Stop(ctx, h.Home.Dir, h.Home.Config)
	err = errors.Join(err, fleetErr)
	unended, readErr := store.Read(ctx, h.Home.Store, (*store.Tx).UnendedAttempts)
	if err = errors.Join(err, readErr); err == nil && len(unended) > 0 && stopped.OnFleet == 0 {
		if _, err = h.BeginChange(ctx); err != nil {
			err = fmt.Errorf("no agent is at work any more, and its work is still in the tree, but could not be saved: %w", err)
		}
		stopped.Saved = err == nil
	}
	stopped.Ended = err == nil
	return stopped, err
}

// RunLog creates the file that a detached run writes to.
func (h Handler) RunLog() (*os.File, error) {
	if err := app.MayChange(h.Home.Dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(h.Home.Dir.Artifacts(), 0o700); err != nil {
		return nil, err
	}
	// Two runs may be asked for at once, and the one that is refused deletes its log.
	dir, name := filepath.Split(h.Home.Dir.Log("run", time.Now()))
	return os.CreateTemp(dir, strings.TrimSuffix(name, ".log")+"-*.log")
}

// SaveKilled snapshots what a killed run has left in the working trees, and reports whether there was anything new to save.
func (h Handler) SaveKilled(ctx context.Context) (bool, error) { return engine.SaveKilled(ctx, h.Home) }
