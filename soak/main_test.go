// Package soak is the crash sweep. It interrupts the real binary at named and at
// random moments, goes on as a user would, and checks what belay promises.
package soak

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/binary"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the first random trial; each later one adds 1")
	kills  = flag.Int("kills", 0, "the number of random trials; any number also widens the other sets")
	repeat = flag.String("trial", "", "the trial for TestRepeat, as a failure prints it")
)

// shared holds the binary under test, the programs that it may use, and the scenes to copy.
var shared string

// sharedVariable hands shared to a test that runs in a namespace of its own.
const sharedVariable = "BELAY_SOAK_SHARED"

func TestMain(m *testing.M) {
	if runtime.GOOS != "linux" {
		fmt.Println("skipped: the crash sweep reads /proc")
		return
	}
	if shared = os.Getenv(sharedVariable); shared != "" {
		os.Exit(m.Run())
	}
	code, err := withBinary(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func withBinary(m *testing.M) (code int, err error) {
	if shared, err = os.MkdirTemp("", "belay-soak-"); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(shared)) }()
	bin := filepath.Join(shared, "bin")
	if err := os.Mkdir(bin, 0o755); err != nil {
		return 0, err
	}
	if err := errors.Join(binary.Install(bin, binary.Belay), linkPrograms(bin), gittest.InstallVaultCommand(bin)); err != nil {
		return 0, err
	}
	if flag.Parse(); soaking() || strings.HasPrefix(*repeat, onFleet.name) {
		modes = append(modes, onFleet)
	}
	defer forge.Close()
	began := time.Now()
	code = m.Run()
	fmt.Printf("belay was killed %d times in %s\n", strikes.Load(), time.Since(began).Round(time.Second))
	return code, nil
}

// linkPrograms names what a scene may run, so that none reaches this machine's own agents or sleep inhibitor.
func linkPrograms(bin string) (err error) {
	optional := []string{"bwrap"}
	required := []string{"git", "sh", "env", "cat", "chmod", "cut", "dd", "find", "grep", "head", "mkdir", "mv", "rm", "sed", "sleep", "sort", "sync", "tail", "touch"}
	for _, name := range slices.Concat(required, optional) {
		path, lookErr := exec.LookPath(name)
		if lookErr == nil {
			lookErr = os.Symlink(path, filepath.Join(bin, name))
		} else if slices.Contains(optional, name) {
			continue
		}
		if !errors.Is(lookErr, fs.ErrExist) {
			err = errors.Join(err, lookErr)
		}
	}
	return err
}
