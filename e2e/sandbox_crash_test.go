package e2e

import (
	"testing"

	"github.com/belay-run/belay/internal/crash"
)

func TestSandboxDyingInTheWriteBack(t *testing.T) {
	t.Parallel()
	for _, point := range []crash.Point{crash.BundleAdmitted, crash.WrittenBack} {
		t.Run(string(point), func(t *testing.T) { dieIsolated(t, inBubblewrap, point, "off") })
	}
}

func dieIsolated(t *testing.T, in isolation, point crash.Point, gate string) {
	tellIsolated(t, in, "testdata/sandbox/dying", "POINT="+string(point), "GATE="+gate)
}
