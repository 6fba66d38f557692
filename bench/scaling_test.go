package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// aboutTen leaves a tenth for noise, since work that is linear comes close to ten.
const aboutTen = 11

// load is what one belay run is given.
type load struct{ tasks, files, lines int }

// Each case is the whole of belay run with everything on, less the agent's commits on their own.
// The repository has 200 files, the diffs are of 1 MB and 10 MB, and the figures compare the medians of three runs.
// Every part of a review repeats the list of files, so that text grows with files times parts.
func BenchmarkTenTimes(b *testing.B) {
	for _, c := range []struct {
		name      string
		once, ten load
	}{
		{"Tasks", load{4, 1, 1}, load{40, 1, 1}},
		{"ChangedFiles", load{1, 500, 1}, load{1, 5000, 1}},
		{"Diff", load{1, 1, 20_000}, load{1, 1, 200_000}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var times [2][]time.Duration
			var peaks [2][]float64
			for range 3 {
				for i, l := range []load{c.once, c.ten} {
					took, peak := l.run(b)
					times[i], peaks[i] = append(times[i], took), append(peaks[i], peak)
				}
			}
			b.ReportMetric(median(times[0]).Seconds()*1000, "ms/once")
			atMost(b, float64(median(times[1]))/float64(median(times[0])), aboutTen, "x-time")
			atMost(b, slices.Max(peaks[1])/slices.Max(peaks[0]), aboutTen, "x-memory")
		})
	}
}

// run takes a new project through l, and returns belay's own time and its peak memory in MB.
func (l load) run(b *testing.B) (time.Duration, float64) {
	b.Helper()
	// The lines have 50 bytes, and no two are the same.
	commit := fmt.Sprintf(`mkdir -p new; awk -v id="$BELAY_TASK_ID" 'BEGIN { for (f = 0; f < %d; f++) { name = "new/" id "-" f; `+
		`for (n = 0; n < %d; n++) printf "%%-49s\n", name ":" n >name; close(name) } }'; git add new; git commit -qm work`, l.files, l.lines)
	var agent, run stopwatch
	r := generated(b)
	// A gc that the agent's commit sets off would run on beside belay.
	r.Sh("git config gc.auto 0; git -C ../repo.git config gc.auto 0; cp -a . ../alone")
	for id := range l.tasks {
		agent.time(func() { r.In("../alone").Sh(fmt.Sprintf("BELAY_TASK_ID=%d; %s", id, commit)) })
	}
	everythingOn(b, r, commit)
	r.Sh(fmt.Sprintf(`belay config set review.max_size 20MB; for n in $(seq %d); do belay task add "Task $n"; done`, l.tasks))
	var peak float64
	run.time(func() { peak = peakMB(b, r, "run") })
	delivered(b, r, l.tasks)
	return run.total - agent.total, peak
}
