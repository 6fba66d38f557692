package status

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/store"
)

// Pulse changes whenever what a person sees of the project does.
type Pulse struct {
	// State follows the journal, the run and its phases. Output follows the live transcripts.
	State  string `json:"state"`
	Output int64  `json:"output"`
}

// Pulse costs two small queries, and starts no process.
func (h Handler) Pulse(ctx context.Context) (pulse Pulse, err error) {
	pid, _, err := h.Home.Dir.Runner()
	if err != nil {
		return pulse, err
	}
	err = h.Home.Store.View(ctx, func(tx *store.Tx) error {
		last, err := tx.EventPage(store.EventSearch{Newest: true, Limit: 1})
		live, liveErr := tx.LiveSpans()
		pulse.State = strconv.Itoa(pid)
		if len(last) > 0 {
			pulse.State += "." + strconv.FormatInt(last[0].Seq, 10)
		}
		for _, span := range live {
			pulse.State += "." + string(span.Phase)
			// There is no transcript before the first turn.
			if info, err := os.Stat(h.Home.Dir.Transcript(span.TaskID, span.Attempt)); err == nil {
				pulse.Output += info.Size()
			}
		}
		return errors.Join(err, liveErr)
	})
	return pulse, err
}

// Missing says so if the project is no longer where it was opened.
func (h Handler) Missing() error {
	if _, err := os.Stat(h.Home.Dir.Root); errors.Is(err, fs.ErrNotExist) {
		return fault.NotFound.Errorf("the directory %s has been moved or deleted; put it back, or serve it from its new place with: belay ui DIR",
			h.Home.Dir.Root)
	}
	return nil
}
