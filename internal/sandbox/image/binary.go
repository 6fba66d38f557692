package image

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/belay-run/belay/internal/fault"
)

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
