package bench

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"syscall"
	"testing"

	"github.com/belay-run/belay/internal/testkit/gittest"
)

// The figure is the largest resident size of belay run or any one of its children. A command
// agent prints 1 GiB, once as many lines and once as a single line, and then commits.
func BenchmarkMemoryWhileAnAgentPrints1GB(b *testing.B) {
	for _, flood := range []struct{ name, source string }{
		{"many lines", "yes 'a line of the kind that a build or a test suite prints'"},
		{"one line", `tr '\0' x </dev/zero`},
	} {
		b.Run(flood.name, func(b *testing.B) {
			r := gittest.New(b)
			r.Commit("first")
			// The commit and the signal come last: a task that is done was read to its end.
			agent := fmt.Sprintf("%s | head -c %d && touch work && git add work && git commit -qm work && printf '\\nTASK_DONE\\n'", flood.source, 1<<30)
			peakMB(b, r, "init", "--command", agent)
			peakMB(b, r, "task", "add", "Print a lot")
			atMost(b, peakMB(b, r, "run", "--require-committed"), 150, "peak-MB")
			if subject := r.Git("log", "-1", "--format=%s"); subject != "work" {
				b.Fatalf("the agent did not finish: the last commit is %q", subject)
			}
		})
	}
}

// peakMB runs belay, which must succeed, and returns the largest resident size
// that it or any one of its children reached.
func peakMB(b *testing.B, r *gittest.Repo, args ...string) float64 {
	b.Helper()
	cmd := exec.Command(belay(b), args...)
	cmd.Dir = r.Dir
	unit := 1.0
	if runtime.GOOS == "linux" {
		unit = 1024
		// A child's peak starts at its parent's, so that is brought down first.
		debug.FreeOSMemory()
		must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("belay %s: %v\n%s", args[0], err, out)
	}
	return float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * unit / 1e6
}
