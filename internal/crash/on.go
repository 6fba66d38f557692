//go:build crashpoints

package crash

import (
	"fmt"
	"os"
	"sync"
	"syscall"
)

var (
	mu     sync.Mutex
	passed = map[Point]int{}
)

// At kills the process, as kill -9 would, if BELAY_CRASH_AT names p, or is p:N
// and this is the Nth time there. With BELAY_CRASH_TRACE it prints each p:N.
func At(p Point) {
	mu.Lock()
	defer mu.Unlock()
	passed[p]++
	visit := fmt.Sprintf("%s:%d", p, passed[p])
	if os.Getenv("BELAY_CRASH_TRACE") != "" {
		fmt.Fprintln(os.Stderr, "crash point", visit)
	}
	if at := os.Getenv("BELAY_CRASH_AT"); at != string(p) && at != visit {
		return
	}
	if err := syscall.Kill(os.Getpid(), syscall.SIGKILL); err != nil {
		panic(err)
	}
	select {}
}
