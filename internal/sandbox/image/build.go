package image

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// Built is a finished image.
type Built struct {
	Tag string `json:"tag"`
	// ID is sha256:HEX, and keeps naming this image when the tag moves.
	ID string `json:"id"`
}

// stopped matches the cause that a step of the Containerfile gives when it fails.
var stopped = text.Pattern(`STOPPED: (.+)`)

// Build has the engine build r, with its output going to progress. The tag
// moves only once git, the agent and belay have run in the new image.
func Build(ctx context.Context, r Recipe, progress io.Writer) (_ Built, err error) {
	instructions, err := r.Containerfile()
	if err != nil {
		return Built{}, err
	}
	tag, err := r.tag()
	if err != nil {
		return Built{}, err
	}
	binary, err := r.binary()
	if err != nil {
		return Built{}, err
	}
	engine, err := r.engine()
	if err != nil {
		return Built{}, err
	}
	dir, err := os.MkdirTemp("", "belay-image-")
	if err != nil {
		return Built{}, fmt.Errorf("prepare the image's build: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := stage(dir, instructions, binary); err != nil {
		return Built{}, fmt.Errorf("prepare the image's build: %w", err)
	}

	said := &text.TailBuffer{Limit: 64 << 10}
	output := io.MultiWriter(said, progress)
	exit, err := proc.Run(ctx, proc.Command{
		Argv: []string{engine, "build", "--force-rm", "--file", "Containerfile", "--iidfile", "id", "--tag", tag, "."},
		Dir:  dir, Env: proc.Environ(), Stdout: output, Stderr: output,
	})
	if err != nil {
		return Built{}, fmt.Errorf("build %s: %w", tag, err)
	}
	if exit.Code != 0 {
		return Built{}, fmt.Errorf("%s did not build %s: %s", filepath.Base(engine), tag, cause(said.String()))
	}
	id, err := os.ReadFile(filepath.Join(dir, "id"))
	if err != nil {
		return Built{}, fmt.Errorf("read the id of %s: %w", tag, err)
	}
	return Built{Tag: tag, ID: strings.TrimSpace(string(id))}, nil
}

// engine returns an absolute path, since the build runs in another directory.
func (r Recipe) engine() (string, error) {
	if r.Engine != "" {
		path, err := proc.Find(r.Engine)
		if err != nil {
			return "", fault.Usage.Errorf("find the container engine: %w; install podman or docker", err)
		}
		return filepath.Abs(path)
	}
	for _, name := range []string{"podman", "docker"} {
		if path, err := proc.Find(name); err == nil {
			return path, nil
		}
	}
	return "", fault.Usage.Errorf("neither podman nor docker is on PATH; install one, then run: belay sandbox image")
}

// stage writes all that the engine is given. The binary's mode must not depend on the umask.
func stage(dir, instructions string, binary []byte) error {
	belay := filepath.Join(dir, "belay")
	if err := os.WriteFile(belay, binary, 0o600); err != nil {
		return err
	}
	return errors.Join(os.Chmod(belay, 0o755), os.WriteFile(filepath.Join(dir, "Containerfile"), []byte(instructions), 0o600))
}

func cause(output string) string {
	const limit = 400
	if match := stopped().FindStringSubmatch(output); match != nil {
		return text.Line(match[1], limit)
	}
	return text.Safe(text.Tail(text.LastLine(output), limit))
}

// binary returns the contents of the belay that goes into the image.
func (r Recipe) binary() (data []byte, err error) {
	path := r.Binary
	if path == "" {
		if path, err = os.Executable(); err != nil {
			return nil, fmt.Errorf("find belay's own binary: %w; name it with --binary", err)
		}
	}
	if data, err = readProgram(path); err == nil {
		err = staticLinux(data)
	}
	if err != nil {
		return nil, fault.Usage.Errorf("the image needs a static Linux belay, and %q is not one: %w\n"+
			"  build one in belay's source: GOOS=linux GOARCH=%s CGO_ENABLED=0 go build -o belay-linux ./cmd/belay\n"+
			"  then:                        belay sandbox image --binary belay-linux", path, err, runtime.GOARCH)
	}
	return data, nil
}

func readProgram(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return os.ReadFile(path)
}

func staticLinux(data []byte) error {
	program, err := elf.NewFile(bytes.NewReader(data))
	if err != nil || (program.OSABI != elf.ELFOSABI_NONE && program.OSABI != elf.ELFOSABI_LINUX) {
		return errors.New("it is not a Linux program")
	}
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return errors.New("it is dynamically linked")
	}
	return nil
}
