package hub

import (
	"sync"
	"time"

	"github.com/belay-run/belay/internal/project"
)

// A trial's result is cached for trialAge. A page waits up to trialWait for the first trial, and never for a later one.
const trialAge, trialWait = time.Minute, 3 * time.Second

// trial is the latest try of one project's sandbox.
type trial struct {
	mu    sync.Mutex
	busy  bool
	ended time.Time
	err   error
	// first is closed when one has ended.
	first chan struct{}
}

// sandboxProblem is why no sandbox starts in p, as far as that is known yet.
func (h *Hub) sandboxProblem(p *project.Project) error {
	stored, known := h.trials.LoadOrStore(p.Root(), &trial{first: make(chan struct{})})
	t := stored.(*trial)
	t.mu.Lock()
	if !t.busy && time.Since(t.ended) > trialAge {
		t.busy = true
		h.background.Go(func() { t.end(p.Reruns.TrySandbox(h.life)) })
	}
	t.mu.Unlock()
	if !known {
		select {
		case <-t.first:
		case <-time.After(trialWait):
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}

func (t *trial) end(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended.IsZero() {
		close(t.first)
	}
	t.busy, t.ended, t.err = false, time.Now(), err
}
