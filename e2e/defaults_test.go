package e2e

import "testing"

// TestDefaults tells what careless agents do to ordinary repositories, with nothing switched on by hand.
func TestDefaults(t *testing.T) { tell(t, "testdata/defaults") }

func TestApprovals(t *testing.T) { tell(t, "testdata/approvals") }
