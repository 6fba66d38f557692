package hub

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// bar is one shape of a chart, in hundredths of it.
type bar struct {
	Start, Size float64
}

type spanBar struct {
	store.Span
	bar
	Took time.Duration
}

// Tone is the colour of how the attempt ended.
func (s spanBar) Tone() task.Status {
	if s.Ended.IsZero() {
		return task.InProgress
	}
	return cmp.Or(map[task.Reason]task.Status{"": task.Done}[s.Reason], s.Reason.Status())
}

type timeline struct {
	From, To time.Time
	Bars     []spanBar
}

// timelineOf draws attempts, which come newest first, from the oldest.
func timelineOf(spans []store.Span) (t timeline) {
	const thinnest = 0.8
	now := time.Now()
	for _, span := range slices.Backward(spans) {
		end := cmp.Or(span.Ended, now)
		if t.From.IsZero() || span.Started.Before(t.From) {
			t.From = span.Started
		}
		if end.After(t.To) {
			t.To = end
		}
		t.Bars = append(t.Bars, spanBar{Span: span, Took: end.Sub(span.Started)})
	}
	whole := max(t.To.Sub(t.From), time.Millisecond).Seconds() / 100
	for i, b := range t.Bars {
		size := max(b.Took.Seconds()/whole, thinnest)
		t.Bars[i].bar = bar{min(b.Started.Sub(t.From).Seconds()/whole, 100-size), size}
	}
	return t
}

// costOf is dollars or, where no provider has reported any, tokens. It is "" for nothing.
func costOf(u agent.Usage) string {
	switch {
	case u.Dollars() >= 0.005:
		return fmt.Sprintf("$%.2f", u.Dollars())
	case u.Dollars() > 0:
		return "under $0.01"
	case u.Tokens() > 0:
		return humanize.Comma(u.Tokens()) + " tokens"
	}
	return ""
}
