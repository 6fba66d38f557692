package app

import (
	"context"
	"time"

	"github.com/belay-run/belay/internal/store"
)

// pollEvery is how often a command that follows a run looks at it.
const pollEvery = 100 * time.Millisecond

// Tick comes between two looks at a run. It reports false once ctx has ended.
func Tick(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pollEvery):
		return true
	}
}

// LiveRun returns the run that is going, whose id is 0 if there is none. It waits for one that is just starting or ending.
func (b Base) LiveRun(ctx context.Context) (store.Run, error) {
	for {
		if _, running, err := b.Home.Dir.Runner(); !running || err != nil {
			return store.Run{}, err
		}
		unended, err := store.Read(ctx, b.Home.Store, (*store.Tx).UnendedRuns)
		if err != nil {
			return store.Run{}, err
		} else if len(unended) > 0 {
			return unended[len(unended)-1], nil
		} else if !Tick(ctx) {
			return store.Run{}, context.Cause(ctx)
		}
	}
}
