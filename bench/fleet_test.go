package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/binary"
	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/testkit/servers"
)

// farm is a project with a Temporal and a blob store, all on this machine.
type farm struct {
	*gittest.Repo
	b       *testing.B
	blobs   string
	workers []*exec.Cmd
	server  *servers.Temporal
}

func newFarm(b *testing.B, agent string) *farm {
	engines.RequireBubblewrap(b)
	built(b, binary.Fleet)
	b.Setenv("PATH", filepath.Dir(belay(b))+string(os.PathListSeparator)+os.Getenv("PATH"))
	server := servers.StartTemporal(b)
	name, value, _ := strings.Cut(server.Env[0], "=")
	b.Setenv(name, value)
	b.Setenv("AGENT", agent+`; echo work >task-$BELAY_TASK_ID; git add .; git commit -qm Work; echo TASK_DONE`)
	dir := filepath.Join(b.TempDir(), "project")
	generate(b, dir, 100)
	f := &farm{Repo: gittest.At(b, dir), b: b, server: server, blobs: "file://" + b.TempDir()}
	f.Sh(`belay init --command "$AGENT"; belay config set fleet.blob_url ` + f.blobs)
	return f
}

// grow starts workers until there are so many, and waits until Temporal knows them.
func (f *farm) grow(workers, slots int) {
	for len(f.workers) < workers {
		worker := exec.Command("belay", "worker", "--blob-url", f.blobs, "--dir", f.b.TempDir(), "--concurrency", fmt.Sprint(slots), "--reproductions=0")
		must(f.b, worker.Start())
		f.b.Cleanup(func() {
			must(f.b, worker.Process.Signal(syscall.SIGTERM))
			must(f.b, worker.Wait())
		})
		f.workers = append(f.workers, worker)
	}
	f.Sh(fmt.Sprintf(`for try in $(seq 300); do belay status | grep -q 'Fleet: %d worker' && exit; sleep 0.1; done; exit 1`, workers))
}

// perTask is the time of a whole run, for each of its tasks.
func (f *farm) perTask(tasks int, flags string) time.Duration {
	f.Sh(fmt.Sprintf(`for n in $(seq %d); do belay task add "Task $n"; done`, tasks))
	var watch stopwatch
	before := f.Git("rev-parse", "main")
	watch.time(func() { f.Sh("belay run " + flags) })
	if merged := f.Git("rev-list", "--count", "--no-merges", before+"..main"); merged != fmt.Sprint(tasks) {
		f.b.Fatalf("%s commits were merged, want %d", merged, tasks)
	}
	return watch.total / time.Duration(tasks)
}

// Each worker takes one task at a time, and the coordinator has as many going as there are workers.
// Temporal's development server, a file:// store and the workers are all on this machine. Each task sleeps
// for five seconds and commits one file, in a repository of 100. The figures compare whole runs:
// of 6 tasks in the local sandbox, of 6 on one worker, and of 24 on four.
func BenchmarkFleet(b *testing.B) {
	f := newFarm(b, "sleep 5")
	f.grow(1, 1)
	local, one := f.perTask(6, "--executor sandbox"), f.perTask(6, "--executor fleet")
	f.grow(4, 1)
	four := f.perTask(24, "--executor fleet -j 4")
	b.Run("SecondsAdded", func(b *testing.B) { atMost(b, (one - local).Seconds(), 1, "s/task") })
	b.Run("FourWorkers", func(b *testing.B) {
		const target = 3.4
		speedUp := float64(one) / float64(four)
		b.ReportMetric(0, "ns/op")
		if b.ReportMetric(speedUp, "workers"); speedUp < target {
			b.Errorf("four workers do %.2f times what one does; the target is at least %g", speedUp, target)
		}
	})
}
