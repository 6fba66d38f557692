package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// usage is what some processes have used.
type usage struct {
	cpu time.Duration
	// mebibytes is their private memory.
	mebibytes float64
}

// usageOf reads that of one process and of those below it. Children that have ended count with their parent's time.
func usageOf(b *testing.B, pid string) (u usage) {
	const tick = 10 * time.Millisecond
	stat, _ := os.ReadFile("/proc/" + pid + "/stat") // It may have ended.
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, after, found := strings.Cut(string(stat), ") ")
	_, memory, alive := strings.Cut(string(status), "RssAnon:")
	if !found || !alive {
		return u
	}
	for _, field := range strings.Fields(after)[11:15] {
		ticks, err := strconv.Atoi(field)
		must(b, err)
		u.cpu += time.Duration(ticks) * tick
	}
	kibibytes, err := strconv.Atoi(strings.Fields(memory)[0])
	must(b, err)
	u.mebibytes = float64(kibibytes) / 1024
	lists, err := filepath.Glob("/proc/" + pid + "/task/*/children")
	must(b, err)
	for i := 0; i < len(lists); i++ {
		children, _ := os.ReadFile(lists[i])
		for child := range strings.FieldsSeq(string(children)) {
			more := usageOf(b, child)
			u.cpu, u.mebibytes = u.cpu+more.cpu, u.mebibytes+more.mebibytes
		}
	}
	return u
}

// This has no target: it gives what one agent at work costs each part of a fleet, for sizing one.
// Each agent prints a line and changes a file every second, and has one checkpoint in the minute that is measured.
func BenchmarkFleetLoad(b *testing.B) {
	const agents, window = 32, time.Minute
	f := newFarm(b, `while sleep 1; do date | tee -a ticks >&2; done`)
	f.grow(1, agents)
	f.Sh(fmt.Sprintf(`for n in $(seq %d); do belay task add "Task $n"; done`, agents))
	parts := map[string]int{"temporal": f.server.PID(), "worker": f.workers[0].Process.Pid}
	read := func() map[string]usage {
		all := map[string]usage{}
		for name, pid := range parts {
			all[name] = usageOf(b, strconv.Itoa(pid))
		}
		return all
	}
	idle, run := read(), exec.Command("belay", "-C", f.Dir, "run", "--executor=fleet", fmt.Sprint("-j", agents))
	must(b, run.Start())
	parts["coordinator"] = run.Process.Pid
	f.Sh(fmt.Sprintf(`for try in $(seq 300); do test $(belay events | grep -c task_placed) = %d && exit; sleep 0.5; done; exit 1`, agents))
	time.Sleep(10 * time.Second)
	before := read()
	time.Sleep(window)
	for name, now := range read() {
		b.ReportMetric(float64(now.cpu-before[name].cpu)/float64(window)*1000/agents, name+"-millicores/agent")
		b.ReportMetric((now.mebibytes-idle[name].mebibytes)/agents, name+"-MiB/agent")
	}
	b.ReportMetric(0, "ns/op")
	must(b, run.Process.Signal(syscall.SIGINT))
	if err := run.Wait(); run.ProcessState.ExitCode() != 128+int(syscall.SIGINT) {
		b.Fatalf("the run had ended: %v", err)
	}
}
