package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/project"
)

const (
	maxStreams = 1000
	// beat is how often a stream looks for a change. Every so many beats it checks its token, and shows that it is alive.
	beat        = time.Second
	beatsToPing = 10
	writeLimit  = 30 * time.Second
	// maxShared bounds the pages that a feed keeps.
	maxShared = 32
)

// feed is what the live viewers of one project share, so that many cost little more than one.
type feed struct {
	mu    sync.Mutex
	read  time.Time
	pulse status.Pulse

	drawing sync.Mutex
	state   status.Pulse
	drawn   time.Time
	pages   map[string][]byte
}

func (h *Hub) feedOf(p *project.Project) *feed {
	stored, _ := h.feeds.LoadOrStore(p.Root(), &feed{})
	return stored.(*feed)
}

func (f *feed) now(ctx context.Context, p *project.Project) (status.Pulse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.read) > beat/2 {
		pulse, err := p.Status.Pulse(ctx)
		if err != nil {
			return pulse, err
		}
		f.pulse, f.read = pulse, time.Now()
	}
	return f.pulse, nil
}

// shared draws a page once for all who ask for it in one state of the project.
func (f *feed) shared(ctx context.Context, p *project.Project, key string, draw func() ([]byte, error)) ([]byte, error) {
	f.drawing.Lock()
	defer f.drawing.Unlock()
	pulse, err := f.now(ctx, p)
	if err != nil {
		return nil, err
	} else if pulse != f.state || len(f.pages) >= maxShared || time.Since(f.drawn) > beat {
		// Not all that a page shows is in the pulse, so none is kept for long.
		f.state, f.drawn, f.pages = pulse, time.Now(), map[string][]byte{}
	}
	if f.pages[key] == nil {
		f.pages[key], err = draw()
	}
	return f.pages[key], err
}

// stream sends the project's pulse at once, and again whenever it changes.
func (h *Hub) stream(w http.ResponseWriter, r *http.Request) {
	defer h.streams.Add(-1)
	if h.streams.Add(1) > maxStreams {
		h.fail(w, r, huma.NewError(http.StatusTooManyRequests, fmt.Sprintf("the hub has %d open streams; close a page", maxStreams)))
		return
	}
	ctx, control := r.Context(), http.NewResponseController(w)
	v := visitOf(ctx)
	f := h.feedOf(v.project)
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	var last status.Pulse
	// A browser connects again when a stream ends, and its request then gets the error.
	for n := 0; ; n++ {
		pulse, err := f.now(ctx, v.project)
		if r.URL.Query().Get("all") == "true" {
			pulse.State += h.othersState(ctx, v)
		}
		if err != nil && n == 0 {
			h.fail(w, r, err)
		}
		if err == nil && n > 0 && n%beatsToPing == 0 {
			_, err = h.grantsOf(ctx, v.secret)
		}
		if err == nil && (pulse != last || n%beatsToPing == 0) {
			err = send(w, control, pulse)
			last = pulse
		}
		if err != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		// All streams wake together, and so share one reading.
		case <-time.After(time.Until(time.Now().Truncate(beat).Add(beat))):
		}
	}
}

// othersState changes with each of the caller's other projects. One that cannot be read has no state, and the page says why.
func (h *Hub) othersState(ctx context.Context, v *visit) (state string) {
	for _, g := range v.grants {
		if pulse, err := h.feedOf(g.Project).now(ctx, g.Project); g.key != v.name && err == nil {
			state += " " + pulse.State
		}
	}
	return state
}

func send(w io.Writer, control *http.ResponseController, pulse status.Pulse) error {
	data, err := json.Marshal(pulse)
	if err = errors.Join(err, control.SetWriteDeadline(time.Now().Add(writeLimit))); err == nil {
		_, err = fmt.Fprintf(w, "data: %s\n\n", data)
	}
	return errors.Join(err, control.Flush())
}
