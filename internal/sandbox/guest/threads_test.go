package guest

import (
	"runtime"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay-run/belay/internal/sandbox/policy"
)

func TestWaitingInSystemCallsStartsNoThreadOnceTheyAreReserved(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(64))
	reserveThreads()
	threads := pprof.Lookup("threadcreate")
	reserved := threads.Count()

	var waiting sync.WaitGroup
	for range policy.OwnThreads / 2 {
		waiting.Go(func() {
			pause := unix.NsecToTimeval(int64(100 * time.Millisecond))
			_, _ = unix.Select(0, nil, nil, nil, &pause) // A signal only cuts the wait short.
		})
	}
	runtime.GC()
	waiting.Wait()
	if now := threads.Count(); now != reserved {
		t.Errorf("there were %d threads, and now there are %d", reserved, now)
	}
}
