package engines

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// crun refuses hybrid cgroups, and podman's default limits may be above this machine's.
// Without a network of their own, containers add no bridge to the machine.
const podmanConf = `[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
netns = "none"

[network]
network_config_dir = "%[1]s/networks"
network_backend = "%[2]s"

[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
tmp_dir = "%[1]s/tmp"
`

// podman build joins the default network whatever netns says, so that holds only a loopback.
const podmanNetwork = `{"cniVersion": "0.4.0", "name": "podman", "plugins": [{"type": "loopback"}]}`

const storageConf = `[storage]
driver = "%[2]s"
graphroot = "%[1]s/images"
rootless_storage_path = "%[1]s/images"
runroot = "%[1]s/run"

[storage.options.overlay]
skip_mount_home = "true"
`

// Without root, some of an image's files belong to other users, and only podman can remove them.
// It also leaves a process to hold its user namespace.
const podmanKeeper = `read -r _
"$1" rm --all --force --time 0 >/dev/null
"$1" rmi --all --force >/dev/null
[ ! -f "$2/tmp/pause.pid" ] || kill "$(cat "$2/tmp/pause.pid")"
rm -rf "$2"`

// Podman returns a podman that sees none of the user's images and containers.
// Where there is none the test is skipped, or in CI fails.
func Podman(t T) Engine { return ready(t, podman) }

var podman = sync.OnceValues(func() (Engine, error) {
	program, err := find("podman", "podman")
	_, runcErr := find("runc", "runc")
	if err := errors.Join(err, runcErr); err != nil {
		return Engine{}, err
	}
	dir, err := privateDir("podman")
	if err != nil {
		return Engine{}, err
	}
	driver := "overlay"
	if os.Geteuid() != 0 {
		driver = "vfs"
	}
	conf, storage := filepath.Join(dir, "containers.conf"), filepath.Join(dir, "storage.conf")
	engine := Engine{Program: program, Image: testImage, Env: []string{"CONTAINERS_CONF=" + conf, "CONTAINERS_STORAGE_CONF=" + storage}}
	// Unconfigured, the keeper's podman could be the user's own.
	if err := errors.Join(
		os.WriteFile(conf, fmt.Appendf(nil, podmanConf, dir, networkBackend()), 0o600),
		os.WriteFile(storage, fmt.Appendf(nil, storageConf, dir, driver), 0o600),
		os.Mkdir(filepath.Join(dir, "networks"), 0o700),
		os.WriteFile(filepath.Join(dir, "networks", "podman.conflist"), []byte(podmanNetwork), 0o600),
	); err != nil {
		return Engine{}, errors.Join(err, os.RemoveAll(dir))
	}
	if root, err := output(engine.Command("info", "--format", "{{.Store.GraphRoot}}")); err != nil {
		return Engine{}, errors.Join(fmt.Errorf("a working podman %w: %w", errUnavailable, err), os.RemoveAll(dir))
	} else if root != filepath.Join(dir, "images") {
		return Engine{}, errors.Join(fmt.Errorf("a private podman %w: it keeps its images in %s", errUnavailable, root), os.RemoveAll(dir))
	}
	if err := engine.keep(podmanKeeper, program, dir); err != nil {
		return Engine{}, errors.Join(err, os.RemoveAll(dir))
	}
	if os.Geteuid() != 0 {
		// belay asks for this, and it takes a range of ids in /etc/subuid.
		return engine, engine.furnish("--userns=keep-id")
	}
	return engine, engine.furnish()
})

// furnish imports the test image and checks that this machine can run it with these flags.
func (e Engine) furnish(flags ...string) error {
	if err := e.Import(e.Image); err != nil {
		return err
	}
	if _, err := output(e.Command(slices.Concat([]string{"run", "--rm", "--network", "none"}, flags, []string{e.Image, "true"})...)); err != nil {
		return fmt.Errorf("a container %w: %w", errUnavailable, err)
	}
	return nil
}

// networkBackend is CNI where that is installed, since netavark does not read podmanNetwork. Otherwise podman chooses.
func networkBackend() string {
	if _, err := os.Stat("/usr/lib/cni/loopback"); err != nil {
		return ""
	}
	return "cni"
}
