package guest

import (
	"runtime"
	"sync"

	"github.com/belay-run/belay/internal/sandbox/policy"
)

// mostRunning leaves the rest of belay's threads free to wait in system calls, on a machine of any size.
const mostRunning = policy.OwnThreads / 4

// reserveThreads starts the threads that belay will need. The limit on processes counts threads too, so an agent that
// reaches it leaves room for no more, and Go ends a program that cannot start one. Go keeps an idle thread for good.
func reserveThreads() {
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), mostRunning))
	var locked, released sync.WaitGroup
	locked.Add(policy.OwnThreads)
	for range policy.OwnThreads {
		released.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	released.Wait()
}
