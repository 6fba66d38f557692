package worker

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
)

// What a worker's directory holds. Several workers may share one.
const (
	projectsDir = "projects"
	boxesDir    = "boxes"
	keptDir     = "kept"
	// cacheDir is a reproduction's own package cache, in its slot.
	cacheDir = "cache"
	// probeAge is how long a sandbox that has passed its probe is trusted to work.
	probeAge = time.Minute
)

// slot is the directory for one run of a job. It is locked while in use, so an unlocked slot was left by a killed worker.
type slot struct {
	dir   string
	lock  *flock.Flock
	box   *box.Box
	trash salvage.Trash
}

func (s *slot) path(name string) string { return filepath.Join(s.dir, name) }

func (w *worker) openSlot(name string) (s *slot, took bool, err error) {
	s = &slot{dir: w.path(boxesDir, name), lock: flock.New(w.path(boxesDir, name+".lock")), trash: salvage.NewTrash(w.path(keptDir))}
	if took, err = s.lock.TryLock(); !took {
		return nil, false, err
	}
	if s.box, err = box.Open(s.path("box")); err != nil {
		return nil, false, errors.Join(err, s.lock.Unlock())
	}
	return s, true, nil
}

// empty deletes a slot. A clone with work that has not left the worker is kept.
func (s *slot) empty() error {
	s.box.IgnoredPaths = nil
	err := s.box.Clear(context.Background(), s.trash, true)
	if err == nil {
		err = salvage.RemoveAll(s.dir)
	}
	if err == nil {
		err = os.Remove(s.lock.Path())
	}
	return errors.Join(err, s.lock.Unlock())
}

func (j *jobRun) cleanUp(s *slot) {
	if err := s.empty(); err != nil {
		j.sayf(j.id, "could not tidy up: %v", err)
	} else if s.trash.Used() {
		j.sayf(j.id, "its clone is kept for 30 days in %s", s.trash)
	}
}

// sweepHourly empties the slots of killed workers, and deletes what has not been used for 30 days.
func (w *worker) sweepHourly(ctx context.Context) {
	for ticks := time.Tick(time.Hour); ctx.Err() == nil; {
		if err := errors.Join(w.sweepSlots(), w.sweepProjects(), salvage.PruneTrash(w.path(keptDir))); err != nil {
			w.Say("could not tidy up: " + err.Error())
		}
		select {
		case <-ctx.Done():
		case <-ticks:
		}
	}
}

func (w *worker) sweepSlots() error {
	entries, err := os.ReadDir(w.path(boxesDir))
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		s, took, slotErr := w.openSlot(entry.Name())
		if took {
			slotErr = s.empty()
			if s.trash.Used() {
				w.Say("a clone that a killed worker left is kept for 30 days in " + string(s.trash))
			}
		}
		err = errors.Join(err, slotErr)
	}
	return err
}

func (w *worker) sweepProjects() (err error) {
	entries, _ := os.ReadDir(w.path(projectsDir)) // A new worker has none.
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr == nil && time.Since(info.ModTime()) > salvage.TrashAge {
			err = errors.Join(err, salvage.RemoveAll(w.path(projectsDir, entry.Name())))
		}
	}
	return err
}

type probed struct {
	sandbox *sandbox.Sandbox
	at      time.Time
}

// sandbox returns a probed sandbox for a project's recipe, with this machine's programs and credentials.
func (w *worker) sandbox(ctx context.Context, c *cache, terms sandbox.Recipe) (*sandbox.Sandbox, error) {
	encoded, err := json.Marshal(terms)
	if err != nil {
		return nil, err
	}
	key := digest(c.dir.Root, encoded)
	w.mu.Lock()
	maps.DeleteFunc(w.ready, func(_ string, p probed) bool { return time.Since(p.at) > probeAge })
	known := w.ready[key]
	w.mu.Unlock()
	if known.sandbox != nil {
		return known.sandbox, nil
	}
	needs := sandbox.Needs{Dir: c.dir, Checkout: c.repos[0], Kind: w.Kind, Commands: terms.Commands, Given: &terms}
	if terms.Agent.Provider != "" {
		needs.Agent = w.Account(terms.Agent)
	}
	s, err := sandbox.Ready(ctx, needs)
	if err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.ready[key] = probed{s, time.Now()}
	}
	return s, err
}
