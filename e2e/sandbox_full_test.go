//go:build full

package e2e

import (
	"testing"

	"github.com/belay-run/belay/internal/crash"
)

func TestSandboxMore(t *testing.T) { tellIsolated(t, inBubblewrap, "testdata/sandbox/more") }

func TestSandboxContainers(t *testing.T) {
	t.Parallel()
	for _, in := range []isolation{inPodman, inDocker} {
		t.Run(string(in), func(t *testing.T) {
			t.Parallel()
			for _, dir := range []string{"quick", "more"} {
				t.Run(dir, func(t *testing.T) { tellIsolated(t, in, "testdata/sandbox/"+dir) })
			}
			t.Run("dying", func(t *testing.T) { dieIsolated(t, in, crash.BundleAdmitted, "on") })
		})
	}
}

func TestSandboxImageInDocker(t *testing.T) { tellIsolated(t, inDocker, "testdata/sandbox/image") }

func TestSandboxDyingInside(t *testing.T) {
	t.Parallel()
	for _, point := range []crash.Point{crash.TurnEnded, crash.HandBackRecorded} {
		t.Run(string(point), func(t *testing.T) {
			tellIsolated(t, inBubblewrap, "testdata/sandbox/dying_inside", "POINT="+string(point))
		})
	}
}

func TestSandboxDyingAnywhere(t *testing.T) {
	t.Parallel()
	for gate, points := range map[string][]crash.Point{
		"off": {
			crash.RunRecorded, crash.BranchMade, crash.WorktreeLocked, crash.StartSaved, crash.AttemptRecorded, crash.DoorOpened, crash.IndexChanged,
			crash.WorkEnded, crash.CheckRecorded, crash.CheckEnded, crash.MergeQueued, crash.MergeRecorded, crash.Merged,
			crash.Pushed, crash.DeliveryRecorded, crash.WorkSaved, crash.OutcomeRecorded, crash.WorktreeCleared,
		},
		"on": {
			crash.BundleAdmitted, crash.WrittenBack, crash.WorkEnded, crash.ReviewRecorded, crash.ReviewEnded, crash.VerdictRecorded,
			crash.Merged, crash.Pushed, crash.DeliveryRecorded,
		},
	} {
		for _, point := range points {
			t.Run(string(point)+", gate "+gate, func(t *testing.T) { dieIsolated(t, inBubblewrap, point, gate) })
		}
	}
}
