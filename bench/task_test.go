package bench

import (
	"bufio"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/gittest"
)

const (
	smallFiles = 200
	// commit20 changes 20 files that every generated repository has, and commits them.
	commit20        = `for file in pkg00/part[01]/file?0.txt; do echo "task $BELAY_TASK_ID" >>$file; done; git commit -qam work`
	instantReviewer = `echo '{"verdict": "approve", "summary": "Instant.", "findings": []}'`
)

var taskDone = regexp.MustCompile(`task \d+ done`)

// A task runs in place, with the done check at pushed, the vault, the fence, the guards and the review gate.
// A command agent commits 20 files and pushes, a command reviewer approves at once, and belay publishes to a local remote.
// wholeTask says what a round is, and ms/run is what a run costs besides its tasks.
// On 200 files, about two statuses go to the watchdogs of the agent and the reviewer, each of which is a shell.
func BenchmarkWholeTask(b *testing.B) {
	b.Run("200Files", func(b *testing.B) { wholeTask(b, generated(b), 25) })
	b.Run("100000Files", func(b *testing.B) { wholeTask(b, large(b), 2) })
}

// A round is the time from one task's end to the next one's, less the agent's
// commit and the reviewer's answer on their own. The held push counts as belay's.
func wholeTask(b *testing.B, r *gittest.Repo, target float64) {
	first := r.Git("rev-parse", "HEAD")
	b.Cleanup(func() { r.Git("push", "--quiet", "--force", "origin", first+":main") })
	everythingOn(b, r, commit20)
	var runs []time.Duration
	ratio(b, r, target, func(_ int, watch *stopwatch) {
		var others, run stopwatch
		others.time(func() { r.Sh(commit20); r.Sh(instantReviewer) })
		r.Sh("git push -q; belay task add First; belay task add Second")
		var ends []time.Time
		run.time(func() { ends = taskEnds(b, r) })
		if len(ends) != 2 {
			b.Fatalf("%d tasks were done, want 2", len(ends))
		}
		between := ends[1].Sub(ends[0])
		watch.total, runs = between-others.total, append(runs, run.total-2*between)
	})
	b.ReportMetric(median(runs).Seconds()*1000, "ms/run")
	delivered(b, r, 2*(1+rounds))
}

// A round is the whole process, in a project of 200 files with one task done and one pending.
func BenchmarkStartUp(b *testing.B) {
	r := generated(b)
	everythingOn(b, r, commit20)
	r.Sh("belay task add Done; belay run; belay task add Pending")
	settle(b, r)
	for _, command := range []struct {
		name, prints string
		target       float64
	}{{"version", "belay ", 5}, {"status", "1 done", math.Inf(1)}} {
		b.Run(command.name, func(b *testing.B) {
			ratio(b, r, command.target, func(_ int, watch *stopwatch) {
				cmd := exec.Command(belay(b), command.name)
				cmd.Dir = r.Dir
				watch.time(func() {
					if out, err := cmd.Output(); err != nil || !strings.Contains(string(out), command.prints) {
						b.Fatalf("belay %s: %v\n%s", command.name, err, out)
					}
				})
			})
		})
	}
}

// generated is a repository of b's own, with smallFiles files.
func generated(b *testing.B) *gittest.Repo {
	b.Helper()
	parent, err := filepath.EvalSymlinks(b.TempDir())
	must(b, err)
	generate(b, filepath.Join(parent, "repo"), smallFiles)
	r := gittest.At(b, filepath.Join(parent, "repo"))
	settle(b, r)
	return r
}

// everythingOn makes r a project with the done check and the gate, whose agent runs commit and pushes.
func everythingOn(b *testing.B, r *gittest.Repo, commit string) {
	b.Helper()
	b.Setenv("PATH", filepath.Dir(belay(b))+string(os.PathListSeparator)+os.Getenv("PATH"))
	b.Setenv("AGENT", commit+"; git push -q; echo TASK_DONE")
	b.Setenv("REVIEWER", instantReviewer)
	r.Sh(`belay init --command "$AGENT"; belay require-committed pushed; belay review gate --enable --command "$REVIEWER"`)
}

// taskEnds runs belay, and returns when it told of each task that was done.
func taskEnds(b *testing.B, r *gittest.Repo) (ends []time.Time) {
	b.Helper()
	cmd := exec.Command(belay(b), "run")
	out, err := cmd.StdoutPipe()
	must(b, err)
	cmd.Dir, cmd.Stderr = r.Dir, cmd.Stdout
	must(b, cmd.Start())
	var all strings.Builder
	lines := bufio.NewScanner(out)
	for lines.Scan() {
		if all.WriteString(lines.Text() + "\n"); taskDone.Match(lines.Bytes()) {
			ends = append(ends, time.Now())
		}
	}
	must(b, lines.Err())
	if err := cmd.Wait(); err != nil {
		b.Fatalf("belay run: %v\n%s", err, &all)
	}
	return ends
}

// delivered fails unless so many tasks were approved and pushed by belay, and the remote has HEAD.
func delivered(b *testing.B, r *gittest.Repo, tasks int) {
	b.Helper()
	events := r.Sh("belay events")
	if approved, pushed := strings.Count(events, "review: approved"), strings.Count(events, "pushed main"); approved != tasks || pushed != tasks {
		b.Fatalf("%d tasks were approved and %d pushed, want %d", approved, pushed, tasks)
	}
	if r.Git("-C", r.Dir+".git", "rev-parse", "main") != r.Git("rev-parse", "HEAD") {
		b.Fatal("the last commit did not reach the remote")
	}
}
