package engines

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/testkit/suite"
)

// The daemon has namespaces of its own, so it has no route out and its
// containers and mounts end with it. An empty /run and /etc/docker keep it from
// the machine's own containerd and settings.
const dockerKeeper = `unshare --net --pid --fork --mount-proc --kill-child sh -ec '
	mount -t tmpfs tmpfs /run
	[ ! -d /etc/docker ] || mount -t tmpfs tmpfs /etc/docker
	"$1" --host "$DOCKER_HOST" --data-root "$2/data" --bridge none --iptables=false </dev/null &
	read -r _ || "$3" ps --quiet | xargs -r "$3" kill || true
	kill $!
	wait
' daemon "$@" >"$2/log" 2>&1
read -r _
rm -rf "$2"`

// Docker returns a docker with a daemon of its own, which needs root. Without
// -tags full the test is skipped. Where there is no docker it is skipped too, or in CI fails.
func Docker(t T) Engine {
	suite.FullOnly(t)
	return ready(t, docker)
}

var docker = sync.OnceValues(func() (Engine, error) {
	program, err := find("docker", "docker.io")
	daemon, daemonErr := find("dockerd", "docker.io")
	if err := errors.Join(err, daemonErr); err != nil {
		return Engine{}, err
	}
	if os.Geteuid() != 0 {
		return Engine{}, fmt.Errorf("a private dockerd %w without root", errUnavailable)
	}
	dir, err := privateDir("docker")
	if err != nil {
		return Engine{}, err
	}
	engine := Engine{Program: program, Image: testImage, Env: []string{
		"DOCKER_HOST=unix://" + filepath.Join(dir, "docker.sock"), "DOCKER_CONFIG=" + filepath.Join(dir, "client"), "DOCKER_CONTEXT=",
	}}
	if err := engine.keep(dockerKeeper, daemon, dir, program); err != nil {
		return Engine{}, errors.Join(err, os.RemoveAll(dir))
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if _, err = output(engine.Command("version")); err == nil {
			return engine, engine.furnish()
		}
	}
	said, readErr := os.ReadFile(filepath.Join(dir, "log"))
	return Engine{}, fmt.Errorf("a private dockerd %w: %w\n%s", errUnavailable, errors.Join(err, readErr), said)
})
