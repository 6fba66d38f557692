package e2e

import (
	"testing"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/testkit/suite"
)

func TestSandboxDyingInTheWriteBack(t *testing.T) {
	t.Parallel()
	for _, point := range []crash.Point{crash.BundleAdmitted, crash.WrittenBack} {
		t.Run(string(point), func(t *testing.T) { dieIsolated(t, inBubblewrap, point, "off") })
	}
}

func TestSandboxDyingInside(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	for _, point := range []crash.Point{crash.TurnEnded, crash.HandBackRecorded} {
		t.Run(string(point), func(t *testing.T) {
			tellIsolated(t, inBubblewrap, "testdata/sandbox/dying_inside", "POINT="+string(point))
		})
	}
}

func TestSandboxDyingAnywhere(t *testing.T) {
	suite.FullOnly(t)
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

func dieIsolated(t *testing.T, in isolation, point crash.Point, gate string) {
	tellIsolated(t, in, "testdata/sandbox/dying", "POINT="+string(point), "GATE="+gate)
}
