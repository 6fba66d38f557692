// Package binary gives tests the real belay and belay-fleet.
//
// make test builds both once, and names their directory in $BELAY_TEST_BUILT.
// Without that variable, as under a plain go test, they are built on demand.
package binary

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Program names a directory under cmd.
type Program string

// The programs that tests can ask for.
const (
	Belay Program = "belay"
	Fleet Program = "belay-fleet"
)

// buildEnv is the environment from before a TestMain moves HOME away from Go's caches.
var buildEnv = os.Environ()

// Install puts the program in dir, with its crash points compiled in.
func Install(dir string, program Program) error {
	built := os.Getenv("BELAY_TEST_BUILT")
	if built == "" {
		return build(dir, program, "CGO_ENABLED=0", "-tags=crashpoints")
	}
	// A link would not do, since belay looks for belay-fleet beside its own file.
	if out, err := exec.Command("cp", filepath.Join(built, string(program)), dir).CombinedOutput(); err != nil {
		return fmt.Errorf("copy %s: %w\n%s", program, err, out)
	}
	return nil
}

// InstallRace is Install with the race detector, which needs a C compiler. It always builds.
func InstallRace(dir string, program Program) error {
	return build(dir, program, "CGO_ENABLED=1", "-tags=crashpoints", "-race")
}

// InstallRelease is Install without the crash points, for benchmarks. It always builds.
func InstallRelease(dir string, program Program) error { return build(dir, program, "CGO_ENABLED=0") }

func build(dir string, program Program, cgo string, flags ...string) error {
	target := []string{"-o", filepath.Join(dir, string(program)), "github.com/belay-run/belay/cmd/" + string(program)}
	cmd := exec.Command("go", slices.Concat([]string{"build"}, flags, target)...)
	cmd.Env = slices.Concat(buildEnv, []string{cgo})
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", program, err, out)
	}
	return nil
}
