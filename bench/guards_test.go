package bench

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/task"
)

// A round is one task with every guard and one with none. The agent pushes, with the review gate on and then off.
// The figure is their difference. Without the gate, most of it is the push's own process, which loads the secret scanner's rules.
func BenchmarkGuardsOn100000Files(b *testing.B) {
	r := large(b)
	first := r.Git("rev-parse", "HEAD")
	b.Cleanup(func() { r.Git("push", "--quiet", "--force", "origin", first+":main") })
	everythingOn(b, r, commit20)
	between := func(off string) time.Duration {
		r.Sh("belay config set guards.off '" + off + "'; belay task add First; belay task add Second")
		ends := taskEnds(b, r)
		if len(ends) != 2 {
			b.Fatalf("%d tasks were done, want 2", len(ends))
		}
		return ends[1].Sub(ends[0])
	}
	for _, gate := range []string{"enable", "disable"} {
		b.Run("Gate-"+gate+"d", func(b *testing.B) {
			r.Sh("belay review gate --" + gate)
			ratio(b, r, 0.3, func(_ int, watch *stopwatch) {
				watch.total = between("") - between(task.JoinGuards(task.AllGuards(), ","))
			})
		})
	}
}

// The diff is lines like code, many of which have a word that the secret scanner looks for.
// It is made of files of 1 MB.
func BenchmarkGuardsOnALargeDiff(b *testing.B) {
	words := strings.Fields("if err != nil return key token value config := for range func string api name password len ( ) { } , = x y count 0 1")
	measure := func(megabytes int) (seconds, peak float64) {
		r, random := generated(b), rand.New(rand.NewPCG(1, 2))
		r.Git("switch", "--quiet", "--create", "large")
		for i := range megabytes {
			var file strings.Builder
			for file.Len() < 1e6 {
				fmt.Fprintln(&file, words[random.IntN(len(words))], words[random.IntN(len(words))], "item"+fmt.Sprint(random.IntN(1000)), words[random.IntN(len(words))])
			}
			r.Write(fmt.Sprintf("large/%d.go", i), file.String())
		}
		r.Commit("large")
		r.Git("switch", "--quiet", "main")
		began := time.Now()
		peak = peakMB(b, r, "do", "--command", "git cherry-pick --no-commit large; git commit -qm work; echo TASK_DONE", "Add it")
		return time.Since(began).Seconds(), peak
	}
	belay(b) // The first call builds it.
	small, _ := measure(10)
	large, peak := measure(100)
	b.ReportMetric(large, "s/100MB")
	atMost(b, large/small, 11, "times")
	atMost(b, peak, 200, "MB")
}
