package bench

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/gittest"
)

// BenchmarkTellARunningTask is the longest of five times from belay task tell until a scripted agent that was at work has the message.
func BenchmarkTellARunningTask(b *testing.B) {
	dir, heard := filepath.Join(b.TempDir(), "project"), filepath.Join(b.TempDir(), "heard")
	generate(b, dir, 100)
	b.Setenv("PATH", filepath.Dir(belay(b))+string(os.PathListSeparator)+os.Getenv("PATH"))
	project := gittest.At(b, dir)
	const untilHeard = "until rm $HEARD 2>/dev/null; do sleep 0.01; done"
	b.Setenv("HEARD", heard)
	project.Sh(`belay init --command 'cat >/dev/null; touch $HEARD; sleep 600'; belay task add Work; belay run --detach; ` + untilHeard)
	defer project.Sh("belay stop")
	var longest time.Duration
	for range 5 {
		var watch stopwatch
		watch.time(func() { project.Sh("belay task tell 1 More; " + untilHeard) })
		longest = max(longest, watch.total)
	}
	atMost(b, longest.Seconds(), 5, "seconds")
}
