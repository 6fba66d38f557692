// Package bwrap isolates with bubblewrap. It needs no image: the host's
// system directories and toolchains are there read-only.
package bwrap

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
)

// system lists the paths that every program may need. /etc is mounted file by file, since it holds keys.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/localtime", "/etc/os-release",
	"/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/pki/tls/certs", "/etc/pki/ca-trust",
	"/etc/protocols", "/etc/services", "/etc/mime.types", "/etc/fonts",
}

// fakeEtc replaces the files of /etc that would name the host's users and machines.
var fakeEtc = [][2]string{
	{"passwd", "agent:x:1000:1000::" + wire.Home + ":/bin/sh\n"}, {"group", "agent:x:1000:\n"}, {"hosts", "127.0.0.1 localhost sandbox\n"},
}

// Engine is bubblewrap.
type Engine struct {
	program string
	// flags are the arguments that do not depend on the box.
	flags []string
	// Env has the variables that find the toolchains inside.
	Env proc.Env
}

// Hidden names the host's directories that a sandbox must not see.
type Hidden struct {
	// Only the toolchains in Home are shown. Private has the project and its git directory.
	Home    string
	Private []string
}

// New refuses a policy that bubblewrap cannot honour. programs are mounted with the usual toolchains.
func New(p policy.Policy, hidden Hidden, programs []string) (*Engine, error) {
	const instead = "remove that line from " + policy.File + ", or use: --executor container"
	switch {
	case runtime.GOOS != "linux":
		return nil, fault.Usage.Errorf("the sandbox executor needs Linux; build an image with: belay sandbox image, then use: --executor container")
	case p.Image != "":
		return nil, fault.Usage.Errorf("the sandbox executor runs no image; " + instead)
	case p.Limits.Memory > 0:
		return nil, fault.Usage.Errorf("the sandbox executor cannot enforce limits.memory; " + instead)
	case p.Limits.Processes > 0:
		return nil, fault.Usage.Errorf("the sandbox executor cannot enforce limits.processes; " + instead)
	}
	program, err := proc.Find("bwrap")
	if err != nil {
		return nil, fault.Usage.Errorf("the sandbox executor needs bubblewrap 0.8 or later; install it, as with: apt install bubblewrap")
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	e := &Engine{program: program, flags: strings.Fields("--unshare-all --unshare-user --disable-userns --cap-drop ALL --die-with-parent " +
		"--new-session --clearenv --uid 1000 --gid 1000 --hostname sandbox --proc /proc --ro-bind /proc/sys /proc/sys --dev /dev --tmpfs /tmp")}
	// Java keeps a part of its installation there.
	java, _ := filepath.Glob("/etc/java-*") // The pattern is valid.
	for _, path := range slices.Concat(system, java) {
		if target, err := os.Readlink(path); err == nil && filepath.Dir(path) == "/" {
			e.flags = append(e.flags, "--symlink", target, path)
		} else {
			e.flags = append(e.flags, "--ro-bind-try", path, path)
		}
	}
	for _, dir := range append([]string{hidden.Home}, hidden.Private...) {
		// An account of the system has a home such as /usr/sbin, which holds nothing of its own.
		if _, err := os.Stat(dir); err == nil && inSystem(dir) && strings.Count(dir, "/") > 2 {
			e.flags = append(e.flags, "--tmpfs", dir)
		}
	}
	tools := findToolchains(hidden, programs)
	e.flags = slices.Concat(e.flags, tools.flags(), []string{"--ro-bind", self, wire.Binary})
	e.Env = tools.env()
	return e, nil
}

func inSystem(path string) bool {
	return slices.ContainsFunc(system, func(dir string) bool { return policy.Within(path, dir) })
}

// Launch implements box.Engine.
func (e *Engine) Launch(dir string, mounts []policy.Mount) (launch box.Launch, err error) {
	argv := append([]string{e.program}, e.flags...)
	for _, file := range fakeEtc {
		argv = append(argv, "--ro-bind", filepath.Join(dir, file[0]), "/etc/"+file[0])
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o644))
	}
	for _, m := range mounts {
		flag := "--ro-bind"
		if m.Writable {
			flag = "--bind"
		}
		argv = append(argv, flag, m.Source, m.Target)
	}
	// The inside can read the environment of bubblewrap's own first process.
	return box.Launch{Argv: append(argv, "--remount-ro", "/", "--chdir", "/", "--", wire.Binary, wire.Verb), Env: proc.Env{"LC_ALL=C"}}, err
}
