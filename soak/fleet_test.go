package soak

import (
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/belay-run/belay/internal/testkit/binary"
	"github.com/belay-run/belay/internal/testkit/servers"
)

// onFleet needs a Temporal for each scene, so only make soak has it.
var onFleet = scenario{
	name: "fleet", needs: bubblewrap, serve: serveFleet, spreads: true,
	setUp: `printf 'mounts: ["%s:rw"]\nenv: ["STAGE=%s"]\n' "$STAGE" "$STAGE" >.belay/sandbox.yaml; gate block; tasks 'It forgets and pushes'`,
	steps: []step{belay("run --executor fleet")}, ends: "done", gated: true, merges: true, pushed: true,
}

var buildFleet = sync.OnceValue(func() error { return binary.Install(filepath.Join(shared, "bin"), binary.Fleet) })

// serveFleet starts Temporal and a worker, which outlive the kills.
func serveFleet(s *scene) {
	s.check(buildFleet())
	s.env = servers.StartTemporal(s.T).Env
	blobs, bin := "file://"+s.path("blobs"), filepath.Join(shared, "bin")
	s.sh("belay config set fleet.blob_url " + blobs)
	worker := exec.Command(filepath.Join(bin, "belay"), "worker", "--blob-url", blobs, "--reproductions=0")
	worker.Env = append([]string{"HOME=" + s.TempDir(), "PATH=" + bin}, s.env...)
	s.check(worker.Start())
	s.Cleanup(func() {
		s.check(worker.Process.Signal(syscall.SIGKILL))
		_ = worker.Wait() // It says that it was killed.
	})
}
