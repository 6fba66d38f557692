package bench

import (
	"fmt"
	"testing"
	"time"
)

// One run has 1,000 whole tasks on 200 files, of which the agent changes one. The figure is the median time between the ends of
// its last 30 tasks, over that of its first 30.
func BenchmarkThe1000thTask(b *testing.B) {
	const tasks, sample = 1000, 30
	r := generated(b)
	everythingOn(b, r, commitOne)
	r.Sh(fmt.Sprintf("seq %d | sed 's/^/- Task /' | belay task import -", tasks))
	ends := taskEnds(b, r)
	delivered(b, r, tasks)
	var gaps []time.Duration
	for i := 1; i < len(ends); i++ {
		gaps = append(gaps, ends[i].Sub(ends[i-1]))
	}
	first, last := median(gaps[:sample]), median(gaps[len(gaps)-sample:])
	b.ReportMetric(first.Seconds()*1000, "ms/first")
	atMost(b, float64(last)/float64(first), 1.2, "times")
}

const commitOne = `echo "$BELAY_TASK_ID" >task; git add task; git commit -qm work`

// The figure compares the medians of five reports in each of two projects, whose one run had 40 and 400 tasks.
func BenchmarkReportOfTenTimesTheTasks(b *testing.B) {
	var times [2][]time.Duration
	for i, tasks := range []int{40, 400} {
		r := generated(b)
		everythingOn(b, r, commitOne)
		r.Sh(fmt.Sprintf("seq %d | sed 's/^/- Task /' | belay task import -; belay run", tasks))
		for range 5 {
			var watch stopwatch
			watch.time(func() { r.Sh("belay report") })
			times[i] = append(times[i], watch.total)
		}
	}
	b.ReportMetric(median(times[0]).Seconds()*1000, "ms/40")
	atMost(b, float64(median(times[1]))/float64(median(times[0])), aboutTen, "times")
}
