package e2e

import "testing"

func TestTeamSettings(t *testing.T) { tellScripted(t, "testdata/team", "ungated") }
