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

type spendBar struct {
	bar
	TaskID task.ID
	Label  string
}

type spendChart struct {
	Total string
	Bars  []spendBar
}

// spendOf draws dollars or, where no provider reports any, tokens.
func spendOf(spends []store.TaskSpend) (chart spendChart) {
	var total agent.Usage
	for _, s := range spends {
		total = total.Plus(s.Usage)
	}
	amount := func(u agent.Usage) (float64, string) {
		if total.Dollars() > 0 {
			return u.Dollars(), fmt.Sprintf("$%.2f", u.Dollars())
		}
		return float64(u.InputTokens + u.OutputTokens), humanize.Comma(u.InputTokens+u.OutputTokens) + " tokens"
	}
	var most float64
	for _, s := range spends {
		n, _ := amount(s.Usage)
		most = max(most, n)
	}
	_, chart.Total = amount(total)
	if most == 0 {
		return chart
	}
	for _, s := range slices.Backward(spends) {
		n, label := amount(s.Usage)
		chart.Bars = append(chart.Bars, spendBar{bar{Size: 100 * n / most}, s.TaskID, label})
	}
	return chart
}
