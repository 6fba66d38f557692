//go:build crashpoints

package crash

import (
	"os"
	"syscall"
)

// At kills the process, as kill -9 would, if BELAY_CRASH_AT names p.
func At(p Point) {
	if os.Getenv("BELAY_CRASH_AT") != string(p) {
		return
	}
	if err := syscall.Kill(os.Getpid(), syscall.SIGKILL); err != nil {
		panic(err)
	}
	select {}
}
