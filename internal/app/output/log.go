package output

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// WriteLog writes the transcripts of a task's attempts. With follow, it goes on as they grow, for as long as a run has the task or is to take it.
func (h Handler) WriteLog(ctx context.Context, w io.Writer, id task.ID, follow bool) error {
	log := logWriter{Handler: h, w: w}
	for {
		// The run is looked at first, so that the last pass has all that it wrote.
		_, running, err := h.Home.Dir.Runner()
		if err != nil {
			return err
		}
		t, err := h.Home.Task(ctx, id)
		if err != nil {
			return err
		}
		more := follow && running && (t.Status == task.InProgress || t.Status == task.Pending && !t.Stopped())
		if err := log.catchUp(t, more); err != nil || !more || !app.Tick(ctx) {
			return err
		}
	}
}

// logWriter remembers how much of a task's transcripts has been written.
type logWriter struct {
	Handler
	w io.Writer
	// attempt is the one that was written last, up to offset.
	attempt int
	offset  int64
}

// catchUp writes what is new. With more, the last transcript may still grow, so that only its whole lines are written.
func (l *logWriter) catchUp(t *record.Task, more bool) error {
	latest := l.latest(t)
	for n := max(l.attempt, 1); n <= latest; n++ {
		if n > l.attempt {
			if _, err := fmt.Fprintf(l.w, "%s=== attempt %d", strings.Repeat("\n", min(l.attempt, 1)), n); err != nil {
				return err
			}
			l.attempt, l.offset = n, 0
		}
		if err := l.copyNew(l.Home.Dir.Transcript(t.ID, n), more && n == latest); err != nil {
			return err
		}
	}
	if more || l.attempt == 0 {
		return nil
	}
	_, err := io.WriteString(l.w, "\n")
	return err
}

func (l *logWriter) copyNew(path string, grows bool) error {
	data, err := readFrom(path, l.offset)
	if errors.Is(err, fs.ErrNotExist) && !grows {
		data = []byte("\n(its transcript is gone)\n")
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if grows {
		data = data[:bytes.LastIndexByte(data, '\n')+1]
	}
	l.offset += int64(len(data))
	// No line of a transcript may pass for the start of another attempt.
	quoted := strings.ReplaceAll("\n"+text.Safe(string(data)), "\n=== ", "\n===> ")
	_, err = io.WriteString(l.w, quoted[1:])
	return err
}

func readFrom(path string, offset int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.NewSectionReader(file, offset, math.MaxInt64-offset))
	return data, errors.Join(err, file.Close())
}
