// Package engines gives tests real isolation: bubblewrap, and a podman or a
// docker with private storage and an image that needs no registry.
//
// An engine starts at its first use and is shared by the tests of a process.
// Its containers and files are removed when that process ends, however it ends.
package engines

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// T is what both testing.TB and a story's testscript.Env.T() provide.
type T interface {
	Skip(...any)
	Fatal(...any)
}

// Engine is a container engine that has the test image.
type Engine struct {
	// Program is the absolute path of the client.
	Program string
	// Image holds busybox and this machine's git, and no belay.
	Image string
	// Env holds the NAME=value entries that the client needs on top of a PATH, whatever its HOME.
	Env []string
}

const testImage = "localhost/belay-test:latest"

// errUnavailable marks what this machine lacks, as opposed to a fault in this package.
var errUnavailable = errors.New("is not available")

// Command returns a call of the engine's client.
func (e Engine) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(e.Program, args...)
	cmd.Env = append(os.Environ(), e.Env...)
	return cmd
}

// RequireBubblewrap skips the test unless bwrap can start a sandbox. In CI it fails instead.
func RequireBubblewrap(t T) { require(t, bubblewrap()) }

var bubblewrap = sync.OnceValue(func() error {
	program, err := find("bwrap", "bubblewrap")
	if err != nil {
		return err
	}
	_, err = output(exec.Command(program, "--unshare-all", "--unshare-user", "--die-with-parent",
		"--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"))
	if err != nil {
		return fmt.Errorf("a bubblewrap sandbox %w: %w", errUnavailable, err)
	}
	return nil
})

func require(t T, err error) {
	if errors.Is(err, errUnavailable) && os.Getenv("CI") == "" {
		t.Skip("skipped:", err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func ready(t T, start func() (Engine, error)) Engine {
	engine, err := start()
	require(t, err)
	engine.Env = slices.Clone(engine.Env)
	return engine
}

// find also looks in /usr/sbin, which Debian leaves out of an ordinary user's PATH.
func find(program, debianPackage string) (string, error) {
	if runtime.GOOS != "linux" {
		return "", fmt.Errorf("%s %w to tests on %s", program, errUnavailable, runtime.GOOS)
	}
	for _, name := range []string{program, "/usr/sbin/" + program} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s %w; install it: apt-get install %s", program, errUnavailable, debianPackage)
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// Import makes an image called name of what the test image holds, and of more
// files and directories of this machine, each at its own path, with the
// libraries that the programs among them load.
func (e Engine) Import(name string, more ...string) error {
	files, err := rootFiles(more)
	if err != nil {
		return err
	}
	archive, writer := io.Pipe()
	go func() { writer.CloseWithError(files.write(writer)) }()
	cmd := e.Command("import", "--change", "ENV PATH=/usr/local/bin:/usr/bin:/bin", "-", name)
	cmd.Stdin = archive
	_, err = output(cmd)
	return errors.Join(err, archive.Close())
}
