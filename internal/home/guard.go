package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
)

// guardInterval is how long the state can be gone unnoticed during a turn.
const guardInterval = time.Second

// guard is what a run needs to put its state directory back.
type guard struct {
	mu sync.Mutex
	// lock is nil once the run has ended.
	lock   *statedir.Lock
	config []byte
}

// AsRunner runs fn as the project's one run. If something deletes the state
// directory meanwhile, as git clean -ffdx does, it is written back.
func (h *Home) AsRunner(ctx context.Context, fn func() error) error {
	lock, err := h.Dir.LockRun(ctx)
	if err != nil {
		return err
	}
	g := &guard{lock: lock}
	h.guard.Store(g)
	done := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(guardInterval):
				_ = h.restoreIfDeleted(ctx) // The run's next write tries again, and reports the failure.
			}
		}
	})
	err = fn()
	close(done)
	watching.Wait()
	mendErr := h.restoreIfDeleted(ctx)
	h.guard.Store(nil)
	return errors.Join(err, mendErr, g.release())
}

func (g *guard) release() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	lock := g.lock
	g.lock = nil
	return lock.Unlock()
}

// restoreIfDeleted writes the state directory back if it was deleted during this process's run.
func (h *Home) restoreIfDeleted(ctx context.Context) error {
	g := h.guard.Load()
	if g == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lock == nil {
		return nil
	}
	config, err := os.ReadFile(h.Dir.Config())
	if !h.Store.Lost() {
		if err == nil {
			g.config = config
		}
		return nil
	}
	if err := h.writeBack(context.WithoutCancel(ctx), g, errors.Is(err, fs.ErrNotExist)); err != nil {
		return fmt.Errorf("%s was deleted and could not be written back: %w", h.Dir.Path(), err)
	}
	return nil
}

func (h *Home) writeBack(ctx context.Context, g *guard, configLost bool) error {
	repo, err := h.Dir.Repo(ctx)
	if err == nil {
		err = h.Dir.Protect(repo)
	}
	if err == nil {
		err = g.lock.Unlock()
	}
	if err != nil {
		return err
	}
	lock, err := h.Dir.LockRun(ctx)
	if err != nil {
		return err
	}
	g.lock = lock
	if configLost && g.config != nil {
		if err := os.WriteFile(h.Dir.Config(), g.config, 0o600); err != nil {
			return err
		}
	}
	if err := h.Store.Restore(ctx); err != nil {
		return err
	}
	return h.Store.Update(ctx, func(tx *store.Tx) error {
		return tx.Record(journal.StateRestored, 0, journal.Detail{Message: ".belay/ was deleted; " +
			"its store and settings were written back, but earlier transcripts are gone"})
	})
}
