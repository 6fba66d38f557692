// Package container isolates with podman or docker.
package container

import (
	"context"
	"crypto/rand"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

// Engine runs one image, which stays the same even if its tag moves.
type Engine struct {
	program string
	flags   []string
	// belay is the path of belay's binary inside.
	belay string
	// Digest names the image's content, and ID names the image on this machine.
	Digest, ID string
}

// Find returns the engine that is asked for, or else the first that is installed, and its program.
func Find(asked policy.Engine) (policy.Engine, string, error) {
	for _, engine := range []policy.Engine{policy.Podman, policy.Docker} {
		if program, err := proc.Find(string(engine)); err == nil && (asked == "" || asked == engine) {
			return engine, program, nil
		}
	}
	if asked != "" {
		return "", "", fault.Usage.Errorf("%s is not on PATH; install it, or remove the engine line from %s", asked, policy.File)
	}
	return "", "", fault.Usage.Errorf("containers need podman or docker; install one, as with: apt install podman")
}

// New finds the policy's image, and pulls none.
func New(ctx context.Context, p policy.Policy) (*Engine, error) {
	if p.Image == "" {
		return nil, fault.Usage.Errorf("the container executor needs an image; build one with: belay sandbox image, or add to %s: image: NAME", policy.File)
	}
	engine, program, err := Find(p.Engine)
	if err != nil {
		return nil, err
	}
	e := &Engine{program: program, belay: "belay"}
	if err := e.inspect(ctx, engine, p.Image); err != nil {
		return nil, err
	}
	e.flags = strings.Fields("run --rm --interactive --pull=never --network=none --read-only --cap-drop=all --security-opt=no-new-privileges " +
		"--log-driver=none --tmpfs=/tmp:rw,exec,mode=1777 --workdir=/ --entrypoint=sh")
	// SELinux keeps a container from every mount that lacks its label, and labelling would change the user's own files for good.
	e.flags = append(e.flags, "--security-opt=label=disable")
	e.flags = append(e.flags, fmt.Sprintf("--user=%d:%d", os.Getuid(), os.Getgid()))
	if engine == policy.Podman {
		// The host's own proxy settings may hold a password.
		e.flags = append(e.flags, "--http-proxy=false")
		if os.Getuid() != 0 {
			e.flags = append(e.flags, "--userns=keep-id")
		}
	}
	if memory := p.Limits.Memory; memory > 0 {
		e.flags = append(e.flags, fmt.Sprintf("--memory=%d", memory), fmt.Sprintf("--memory-swap=%d", memory))
	}
	if pids := p.Limits.MaxPIDs(); pids > 0 {
		e.flags = append(e.flags, fmt.Sprintf("--pids-limit=%d", pids))
	}
	// Where this very binary can run inside, the image needs none, and the versions always agree.
	if runtime.GOOS == "linux" {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		e.belay = wire.Binary
		e.flags = append(e.flags, mountFlag(policy.Mount{Source: self, Target: wire.Binary}))
	}
	return e, nil
}

func (e *Engine) inspect(ctx context.Context, engine policy.Engine, image string) error {
	out, exit, err := agent.Ask(ctx, proc.Environ(), e.program, "image", "inspect", `--format=[{{json .RepoDigests}},["{{.ID}}"]]`, "--", image)
	if err != nil {
		return err
	}
	var names [2][]string
	if exit.Code != 0 || json.Unmarshal([]byte(out), &names) != nil || len(names[1]) != 1 {
		return fault.Usage.Errorf("%s cannot use the image %s (%s); get it with: %[1]s pull %[2]s, or build one with: belay sandbox image",
			engine, image, text.Line(exit.Stderr, 300))
	}
	// An image that was never in a registry has only its id.
	e.ID = "sha256:" + strings.TrimPrefix(names[1][0], "sha256:")
	e.Digest = e.ID
	if len(names[0]) > 0 {
		_, e.Digest, _ = strings.Cut(slices.Min(names[0]), "@")
	}
	return nil
}

// mountFlag quotes as both engines read it: one line of CSV.
func mountFlag(m policy.Mount) string {
	fields := []string{"type=bind", "source=" + m.Source, "target=" + m.Target}
	if !m.Writable {
		fields = append(fields, "readonly")
	}
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // A builder never fails.
	return "--mount=" + strings.TrimSuffix(line.String(), "\n")
}

// Launch implements box.Engine.
func (e *Engine) Launch(_ string, mounts []policy.Mount) (box.Launch, error) {
	name := "belay-" + strings.ToLower(rand.Text())
	argv := append(append([]string{e.program}, e.flags...), "--name="+name)
	for _, m := range mounts {
		argv = append(argv, mountFlag(m))
	}
	// The shell stays as the first process, to reap what the agent leaves.
	argv = append(argv, e.ID, "-c", e.belay+" "+wire.Verb+"; exit $?")
	// Of a container that is gone, or is being removed, some versions complain.
	const end = `"$0" kill "$1"; "$0" rm --force "$1" || { left=$("$0" ps --quiet --filter "name=$1") && test -z "$left"; }`
	return box.Launch{Argv: argv, Env: proc.Environ(), StopCommand: []string{"sh", "-c", end, e.program, name}}, nil
}
