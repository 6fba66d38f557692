package e2e

import (
	"testing"

	"github.com/belay-run/belay/internal/crash"
)

func TestWorktrees(t *testing.T) { tellSaved(t, "testdata/worktrees/pool") }

// TestDyingInThePool tells its stories once for each crash point, which $POINT names.
func TestDyingInThePool(t *testing.T) {
	t.Parallel()
	for _, point := range []crash.Point{crash.BranchMade, crash.WorktreeLocked, crash.DoorOpened, crash.WorktreeCleared} {
		t.Run(string(point), func(t *testing.T) { tellSaved(t, "testdata/worktrees/dying", "POINT="+string(point)) })
	}
}
