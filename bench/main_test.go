package bench

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay-run/belay/internal/testkit/binary"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestMain(m *testing.M) {
	// Users pay for git's syncing, which tests switch off.
	if os.Setenv(gittest.Syncing, "1") != nil {
		os.Exit(1)
	}
	gittest.Main(m)
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// shared is the path of something that outlives one benchmark, and whether it
// is there yet. It lies in the run's own home, which gittest removes.
func shared(b *testing.B, name string) (path string, made bool) {
	b.Helper()
	home, err := filepath.EvalSymlinks(os.Getenv("HOME"))
	must(b, err)
	path = filepath.Join(home, name)
	_, err = os.Stat(path)
	return path, err == nil
}

// belay is the path of the real binary, built once.
func belay(b *testing.B) string { return built(b, binary.Belay) }

func built(b *testing.B, program binary.Program) string {
	b.Helper()
	path, made := shared(b, string(program))
	if !made {
		must(b, binary.InstallRelease(filepath.Dir(path), program))
	}
	return path
}
