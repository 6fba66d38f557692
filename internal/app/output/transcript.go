// Package output reads what a task has produced: its transcripts and its diff.
package output

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct{ app.Base }

// Transcript returns the last bytes of an attempt's transcript. Attempt 0 is the latest.
func (h Handler) Transcript(ctx context.Context, id task.ID, attempt int, limit int64) (string, error) {
	tail, err := h.readTranscript(ctx, id, attempt, limit)
	return strings.TrimLeft(readable(tail), "\n"), err
}

// latest is the number of t's newest transcript. An attempt is not on record while it is being set up, or if that has failed.
func (h Handler) latest(t *record.Task) int {
	if info, err := os.Stat(h.Home.Dir.Transcript(t.ID, t.Attempts+1)); err == nil && info.Size() > 0 {
		return t.Attempts + 1
	}
	return t.Attempts
}

func readable(s string) string { return text.Safe(strings.ToValidUTF8(s, "?")) }

func (h Handler) readTranscript(ctx context.Context, id task.ID, attempt int, limit int64) (string, error) {
	t, err := h.Home.Task(ctx, id)
	if err != nil {
		return "", err
	} else if attempt < 0 || attempt > t.Attempts {
		return "", fault.NotFound.Errorf("task %d has no attempt %d", id, attempt)
	}
	return transcript.Tail(h.Home.Dir.Transcript(id, cmp.Or(attempt, h.latest(t))), limit)
}

// Part is what stands under one heading of a transcript.
type Part struct {
	Heading, Text string
	// Aside says that it is a prompt or the reviewer's, and Cut that its start is left out.
	Aside, Cut bool
}

// TranscriptParts returns the last limit bytes of the coder's work and the checks, and as many again of the asides.
func (h Handler) TranscriptParts(ctx context.Context, id task.ID, attempt, limit int) ([]Part, error) {
	const maxRead, maxParts = 16 << 20, 200
	whole, err := h.readTranscript(ctx, id, attempt, maxRead)
	start, sections := transcript.Split(whole, maxParts)
	var parts []Part
	room := map[bool]int{false: limit, true: limit}
	add := func(heading string, aside bool, body string) {
		body = strings.Trim(body, "\n")
		kept := min(len(body), room[aside])
		room[aside] -= kept
		parts = append(parts, Part{Heading: text.Line(heading, 200), Text: readable(body[len(body)-kept:]), Aside: aside, Cut: kept < len(body)})
	}
	// The newest sections get the room first.
	for _, section := range slices.Backward(sections) {
		add(section.String(), section.Step == transcript.Review || section.IsPrompt(), section.Text)
	}
	if strings.TrimSpace(start) != "" {
		add("start", false, start)
	}
	slices.Reverse(parts)
	return parts, err
}
