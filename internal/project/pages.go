package project

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Listed is a task with the verdict of its latest reproduction.
type Listed struct {
	*task.Task
	Reproduced task.Likeness `json:"reproduced"`
}

// TaskPage returns the tasks that q selects.
func (p *Project) TaskPage(ctx context.Context, q store.TaskQuery) ([]Listed, error) {
	return store.Read(ctx, p.home.Store, func(tx *store.Tx) ([]Listed, error) {
		tasks, err := tx.TaskPage(q)
		listed := make([]Listed, len(tasks))
		for i := 0; i < len(tasks) && err == nil; i++ {
			listed[i].Task = tasks[i]
			listed[i].Reproduced, err = tx.LastVerdict(tasks[i].ID)
		}
		return listed, err
	})
}

// LatestEvents returns events newest first, of one task or, with 0, of all.
func (p *Project) LatestEvents(ctx context.Context, id task.ID, before int64, limit int) ([]task.Event, error) {
	return store.Read(ctx, p.home.Store, func(tx *store.Tx) ([]task.Event, error) { return tx.LatestEvents(id, before, limit) })
}

// LatestAttempts returns attempts newest first, of one task or, with 0, of all.
func (p *Project) LatestAttempts(ctx context.Context, id task.ID, limit int) ([]store.Span, error) {
	return store.Read(ctx, p.home.Store, func(tx *store.Tx) ([]store.Span, error) { return tx.LatestSpans(id, limit) })
}

// LatestSpend returns what each of the newest tasks has used.
func (p *Project) LatestSpend(ctx context.Context, limit int) ([]store.TaskSpend, error) {
	return store.Read(ctx, p.home.Store, func(tx *store.Tx) ([]store.TaskSpend, error) { return tx.LatestSpend(limit) })
}

// Reproduction returns one stored verdict.
func (p *Project) Reproduction(ctx context.Context, id int) (task.Reproduction, error) {
	r, err := store.Read(ctx, p.home.Store, func(tx *store.Tx) (task.Reproduction, error) { return tx.Reproduction(id) })
	if err == nil && r.ID == 0 {
		err = fault.NotFound.Errorf("there is no reproduction %d", id)
	}
	return r, err
}

// Pulse changes whenever what a person sees of the project does.
type Pulse struct {
	// State follows the journal, the run and its phases. Output follows the live transcripts.
	State  string `json:"state"`
	Output int64  `json:"output"`
}

// Pulse costs two small queries, and starts no process.
func (p *Project) Pulse(ctx context.Context) (pulse Pulse, err error) {
	pid, _, err := p.home.Dir.Runner()
	if err != nil {
		return pulse, err
	}
	err = p.home.Store.View(ctx, func(tx *store.Tx) error {
		last, err := tx.LatestEvents(0, 0, 1)
		live, liveErr := tx.LiveSpans()
		if pulse.State = strconv.Itoa(pid); len(last) > 0 {
			pulse.State += "." + strconv.FormatInt(last[0].Seq, 10)
		}
		for _, span := range live {
			pulse.State += "." + string(span.Phase)
			// There is no transcript before the first turn.
			if info, err := os.Stat(p.home.Dir.Transcript(span.TaskID, span.Attempt)); err == nil {
				pulse.Output += info.Size()
			}
		}
		return errors.Join(err, liveErr)
	})
	return pulse, err
}

// Transcript returns the last bytes of an attempt's transcript. Attempt 0 is the latest.
func (p *Project) Transcript(ctx context.Context, id task.ID, attempt int, limit int64) (string, error) {
	t, err := p.Task(ctx, id)
	if err != nil {
		return "", err
	} else if attempt < 0 || attempt > t.Attempts {
		return "", fault.NotFound.Errorf("task %d has no attempt %d", id, attempt)
	}
	file, err := os.Open(p.home.Dir.Transcript(id, cmp.Or(attempt, t.Attempts)))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	size, err := file.Seek(0, io.SeekEnd)
	data, readErr := io.ReadAll(io.NewSectionReader(file, max(0, size-limit), limit))
	tail := strings.TrimLeft(text.Safe(strings.ToValidUTF8(string(data), "?")), "\n")
	if size > limit {
		tail = "…" + tail
	}
	return tail, errors.Join(err, readErr, file.Close())
}
