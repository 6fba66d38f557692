package git

import (
	"cmp"
	"sync"
)

// Together makes reads that do not depend on each other at the same time. It
// waits for them all, and returns the error of the first in the list that failed.
func Together(reads ...func() error) error {
	errs := make([]error, len(reads))
	var running sync.WaitGroup
	for i, read := range reads {
		running.Go(func() { errs[i] = read() })
	}
	running.Wait()
	return cmp.Or(errs...)
}
