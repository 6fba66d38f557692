package bench

import (
	"slices"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/gittest"
)

// rounds is odd, so that the median is a time that was measured.
const rounds = 15

// stopwatch adds up the parts of a round that count.
type stopwatch struct{ total time.Duration }

func (s *stopwatch) time(fn func()) {
	start := time.Now()
	fn()
	s.total += time.Since(start)
}

// ratio runs round in turns with one git status of r, reports how many statuses
// the timed part of a round costs, and fails past target.
func ratio(b *testing.B, r *gittest.Repo, target float64, round func(n int, watch *stopwatch)) {
	b.Helper()
	var statuses, subjects []time.Duration
	for n := range 1 + rounds {
		var status, subject stopwatch
		status.time(func() { r.Git("--no-optional-locks", "status", "--porcelain=v2", "-z", "-uall") })
		round(n, &subject)
		if n > 0 { // The first round warms the caches.
			statuses, subjects = append(statuses, status.total), append(subjects, subject.total)
		}
	}
	b.ReportMetric(median(statuses).Seconds()*1000, "ms/status")
	atMost(b, float64(median(subjects))/float64(median(statuses)), target, "statuses")
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// atMost reports a figure, and fails if it is past its target.
func atMost(b *testing.B, figure, target float64, unit string) {
	b.Helper()
	b.ReportMetric(0, "ns/op") // It would time the setting up too.
	b.ReportMetric(figure, unit)
	if figure > target {
		b.Errorf("%.2f %s; the target is at most %g", figure, unit, target)
	}
}
