package gittest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Background maintenance would outlive a test.
const userConfig = `[user]
	name = tester
	email = tester@example.invalid
[init]
	defaultBranch = main
[core]
	editor = true
[gc]
	auto = 0
[maintenance]
	auto = false
[protocol "file"]
	allow = always
`

// Syncing is git's own variable that, at 0, keeps it from syncing. No setting can, since belay overrides those.
const Syncing = "GIT_TEST_FSYNC"

// Main runs a package's tests with a home and git settings of their own. Call
// it from TestMain: the code under test reads the process's environment, which
// parallel tests cannot set for themselves.
func Main(m *testing.M) {
	home, err := os.MkdirTemp("", "belay-home-")
	if err == nil {
		err = isolate(home)
	}
	code := 0
	if err == nil {
		code = m.Run()
	}
	if err = errors.Join(err, os.RemoveAll(home)); err != nil {
		fmt.Fprintln(os.Stderr, "gittest:", err)
		code = 1
	}
	os.Exit(code)
}

func isolate(home string) (err error) {
	// Syncing only slows a test.
	syncing := cmp.Or(os.Getenv(Syncing), "0")
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "GIT_") || name == "XDG_CONFIG_HOME" || name == "XDG_STATE_HOME" {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	bin := filepath.Join(home, "test-bin")
	return errors.Join(err,
		os.Setenv("HOME", home),
		os.Mkdir(bin, 0o755),
		InstallVaultCommand(bin),
		os.Setenv("PATH", os.Getenv("PATH")+":"+bin),
		os.Setenv("GIT_CONFIG_NOSYSTEM", "1"),
		os.Setenv(Syncing, syncing),
		// Tests of sandboxes pass this one in.
		os.Setenv("BELAY_TEST_OUTSIDE", "1"),
		os.Setenv("GIT_CEILING_DIRECTORIES", os.TempDir()),
		os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(userConfig+RefFormatConfig()), 0o600))
}
