package e2e

import "testing"

func TestImportingReportingAndLeaving(t *testing.T) {
	t.Parallel()
	tellFeatures(t, "testdata/edges", nil)
}
