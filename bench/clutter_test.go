package bench

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

// fewTurns is the number of rounds for a scene whose tasks are slow.
const fewTurns = 7

// inTurns runs one whole task at a time in each of two repositories, and returns the medians. The first round, which saves what lies around, does not count.
func inTurns(b *testing.B, plain, laden *gittest.Repo, agent, run string, turns int) (without, with time.Duration) {
	times := map[*gittest.Repo][]time.Duration{}
	for _, r := range []*gittest.Repo{plain, laden} {
		everythingOn(b, r, agent)
		settle(b, r)
	}
	for range 1 + turns {
		for _, r := range []*gittest.Repo{plain, laden} {
			var watch stopwatch
			r.Sh("belay task add Next")
			watch.time(func() { r.Sh(run) })
			times[r] = append(times[r], watch.total)
		}
	}
	delivered(b, plain, 1+turns)
	delivered(b, laden, 1+turns)
	b.ReportMetric(median(times[plain][1:]).Seconds()*1000, "ms/run")
	b.ReportMetric(times[laden][0].Seconds()*1000, "ms/first-run")
	return median(times[plain][1:]), median(times[laden][1:])
}

// The file is of random bytes, and does not change.
func BenchmarkTaskBesideA500MBFile(b *testing.B) {
	plain, laden := generated(b), generated(b)
	file, err := os.Create(filepath.Join(laden.Dir, "untracked.bin"))
	must(b, err)
	_, err = io.CopyN(file, noise(), 500e6)
	must(b, errors.Join(err, file.Close()))
	without, with := inTurns(b, plain, laden, commitOne, "belay run", fewTurns)
	atMost(b, float64(with)/float64(without), 1.2, "times")
}

// The figure is what the files add to the time between the ends of two tasks, in statuses of the tree that has them.
// ms/more-per-run is what they add to a run besides, which reads them once.
func BenchmarkTaskBeside20000UntrackedFiles(b *testing.B) {
	plain, laden := generated(b), generated(b)
	laden.Sh(`for d in $(seq 200); do mkdir -p loose/$d; for f in $(seq 100); do echo $d.$f >loose/$d/$f; done; done`)
	const perRun = 4
	tasks, runs := map[*gittest.Repo][]time.Duration{}, map[*gittest.Repo][]time.Duration{}
	var statuses []time.Duration
	for _, r := range []*gittest.Repo{plain, laden} {
		everythingOn(b, r, commitOne)
		settle(b, r)
	}
	for range fewTurns {
		for _, r := range []*gittest.Repo{plain, laden} {
			r.Sh(fmt.Sprintf("for n in $(seq %d); do belay task add Next; done", perRun))
			began := time.Now()
			ends := taskEnds(b, r)
			each := ends[perRun-1].Sub(ends[0]) / (perRun - 1)
			tasks[r], runs[r] = append(tasks[r], each), append(runs[r], time.Since(began)-perRun*each)
		}
		var watch stopwatch
		watch.time(func() { laden.Git("--no-optional-locks", "status", "--porcelain=v2", "-z", "-uall") })
		statuses = append(statuses, watch.total)
	}
	delivered(b, plain, fewTurns*perRun)
	delivered(b, laden, fewTurns*perRun)
	more := median(tasks[laden]) - median(tasks[plain])
	b.ReportMetric(more.Seconds()*1000, "ms/more")
	b.ReportMetric((median(runs[laden])-median(runs[plain])).Seconds()*1000, "ms/more-per-run")
	atMost(b, float64(more)/float64(median(statuses)), 2, "statuses")
}

// Half of the refs are branches, which the remote has too, and half are tags. They are packed, as after a clone.
func BenchmarkSandboxedTaskWith5000Refs(b *testing.B) {
	engines.RequireBubblewrap(b)
	plain, laden := generated(b), generated(b)
	laden.Sh(`seq 2500 | sed 's|.*|create refs/heads/topic-& HEAD\ncreate refs/tags/v& HEAD|' | git update-ref --stdin
		git push -q --all; git push -q --tags; git pack-refs --all; git -C "$PWD.git" pack-refs --all`)
	without, with := inTurns(b, plain, laden, commitOne, "belay run --executor sandbox", fewTurns)
	atMost(b, float64(with)/float64(without), 2, "times")
}
