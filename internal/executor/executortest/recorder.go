package executortest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
)

// recorder is an observer that keeps the output, and the other reports in their order.
type recorder struct {
	mu      sync.Mutex
	output  strings.Builder
	events  []string
	prompts []string
	// soFar is the result at the last hand-back.
	soFar work.Result
}

func (r *recorder) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.output.Write(p)
}

func (r *recorder) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.output.String()
}

func (*recorder) Activity(string)                {}
func (*recorder) Began(string) error             { return nil }
func (*recorder) Saved([]salvage.Snapshot) error { return nil }

func (r *recorder) Prompting(turn int, prompt string) error {
	r.events = append(r.events, fmt.Sprint("turn ", turn))
	r.prompts = append(r.prompts, prompt)
	return nil
}

func (r *recorder) TurnEnded(agent.Reply) error {
	r.events = append(r.events, "ended")
	return nil
}

func (r *recorder) HandingBack(reason task.Reason, _ string, soFar work.Result) error {
	r.events = append(r.events, string(reason))
	r.soFar = soFar
	return nil
}

// sleeper is a command that sleeps for days, and that no other test runs.
type sleeper string

func newSleeper() sleeper { return sleeper(fmt.Sprint("sleep ", 1e6+rand.IntN(1e9))) }

// running looks for the command in the host's /proc, which shows the processes of a sandbox too.
func (s sleeper) running(t *testing.T) bool {
	if runtime.GOOS != "linux" {
		t.Skip("skipped: processes are found in /proc")
	}
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline") // The pattern is valid.
	return slices.ContainsFunc(paths, func(path string) bool {
		argv, _ := os.ReadFile(path) // It may have ended meanwhile.
		return string(argv) == strings.ReplaceAll(string(s)+" ", " ", "\x00")
	})
}

// meanwhile runs do, and calls then once ready holds. The test fails if do ends before that.
func meanwhile(t *testing.T, ready func() bool, then, do func()) {
	t.Helper()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		do()
	}()
	defer func() {
		then()
		<-ended
	}()
	for !ready() {
		select {
		case <-ended:
			t.Error("it ended before the awaited moment")
			return
		case <-time.After(50 * time.Millisecond):
		}
	}
}
