//go:build full

package e2e

import "testing"

// What holds in a sandbox holds on a worker.
func TestFleetAsASandbox(t *testing.T) {
	for _, dir := range []string{"quick", "more"} {
		t.Run(dir, func(t *testing.T) { tellIsolated(t, onFleet, "testdata/sandbox/"+dir) })
	}
}

func TestFleetFailures(t *testing.T) { tellIsolated(t, onFleet, "testdata/fleet/full") }

func TestFleetChaos(t *testing.T) { tellIsolated(t, onFleet, "testdata/fleet/chaos") }
