package bench

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

// The agent commits one file. A round is the whole command, in turns with a
// plain clone, and the allowance is 3 clones and half a second.
// The reproduction runs in bubblewrap, with empty package caches.
func BenchmarkReproduceOn1000Files(b *testing.B) {
	engines.RequireBubblewrap(b)
	dir := filepath.Join(b.TempDir(), "project")
	generate(b, dir, 1000)
	r := gittest.At(b, dir)
	b.Setenv("PATH", filepath.Dir(belay(b))+string(os.PathListSeparator)+os.Getenv("PATH"))
	r.Sh(`belay init --command 'echo work >task; git add task; git commit -qm Work; echo TASK_DONE'; belay task add Instant; belay run`)

	var clones, reproductions []time.Duration
	for n := range 1 + rounds {
		var clone, reproduction stopwatch
		var said string
		clone.time(func() { r.Git("clone", "--quiet", ".", dir+"-clone") })
		must(b, os.RemoveAll(dir+"-clone"))
		reproduction.time(func() { said = r.Sh("belay task reproduce 1 --executor sandbox") })
		if !strings.HasPrefix(said, "IDENTICAL") {
			b.Fatalf("the task did not reproduce:\n%s", said)
		}
		if n > 0 { // The first round warms the caches.
			clones, reproductions = append(clones, clone.total), append(reproductions, reproduction.total)
		}
	}
	b.ReportMetric(median(clones).Seconds()*1000, "ms/clone")
	b.ReportMetric(median(reproductions).Seconds()*1000, "ms/reproduction")
	atMost(b, float64(median(reproductions))/float64(3*median(clones)+500*time.Millisecond), 1, "allowances")
}
