package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// A round is the whole process that a CLI starts when its agent stops, less the 50 ms that it is allowed beyond a status.
// It has little margin, so it can fail on a busy machine.
func BenchmarkStopHookOnACleanTree(b *testing.B) {
	const allowance = 50 * time.Millisecond
	r, program := large(b), belay(b)
	b.Setenv("XDG_CACHE_HOME", b.TempDir())
	event := func(name string) string {
		hook := exec.Command(program, "hook", "run")
		hook.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name": %q, "session_id": "bench", "cwd": %q}`, name, r.Dir))
		answer, err := hook.Output()
		must(b, err)
		return string(answer)
	}
	ratio(b, r, 1, func(_ int, watch *stopwatch) {
		answer := event("UserPromptSubmit")
		watch.time(func() { answer += event("Stop") })
		if watch.total -= allowance; answer != "" {
			b.Fatalf("on a clean tree the hook answered %s", answer)
		}
	})
	if edit(r, 1, "left"); !strings.Contains(event("Stop"), `"block"`) {
		b.Fatal("the hook does not see an edit")
	}
}
