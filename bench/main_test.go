package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/belay-run/belay/internal/testkit/gittest"
)

// buildEnv is the environment from before gittest moved HOME away from Go's caches.
var buildEnv = os.Environ()

func TestMain(m *testing.M) { gittest.Main(m) }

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
func belay(b *testing.B) string { return built(b, "belay") }

func built(b *testing.B, program string) string {
	b.Helper()
	path, made := shared(b, program)
	if !made {
		build := exec.Command("go", "build", "-o", path, "../cmd/"+program)
		build.Env = buildEnv
		if out, err := build.CombinedOutput(); err != nil {
			b.Fatalf("build %s: %v\n%s", program, err, out)
		}
	}
	return path
}
