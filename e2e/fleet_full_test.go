//go:build full

package e2e

import (
	"testing"

	"github.com/belay-run/belay/internal/testkit/engines"
)

// What holds in a sandbox holds on a worker.
func TestFleetAsASandbox(t *testing.T) {
	for _, dir := range []string{"quick", "more"} {
		t.Run(dir, func(t *testing.T) { tellIsolated(t, onFleet, "testdata/sandbox/"+dir) })
	}
}

func TestFleetFailures(t *testing.T) { tellIsolated(t, onFleet, "testdata/fleet/full") }

func TestFleetChaos(t *testing.T) { tellIsolated(t, onFleet, "testdata/fleet/chaos") }

// A worker runs in containers what a project's sandbox.yaml names an image for.
func TestFleetInContainers(t *testing.T) {
	engine := engines.Podman(t)
	tellIsolated(t, onFleet, "testdata/fleet/container", append(engine.Env, "ENGINE=podman", "IMAGE="+engine.Image)...)
}

func TestFleetOutage(t *testing.T) { tellIsolated(t, onFleet, "testdata/fleet/outage") }
