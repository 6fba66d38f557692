package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/engines"
)

// goPlaces is the GOROOT and the GOCACHE of the go that runs the tests.
var goPlaces = sync.OnceValues(func() ([]byte, error) { return exec.Command("go", "env", "GOROOT", "GOCACHE").Output() })

// lendGo gives a story that go and its cache, since a cold one takes many seconds.
func lendGo(env *testscript.Env) error {
	out, err := goPlaces()
	if err != nil {
		return fmt.Errorf("go env: %w", err)
	}
	root, cache, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	// A user who has built nothing yet has no cache to mount.
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return err
	}
	env.Vars = append(env.Vars, "GO_ROOT="+root, "GOCACHE="+cache, "GOPROXY=off", "GOSUMDB=off", "GOTOOLCHAIN=local", "GOFLAGS=-modcacherw")
	return os.Symlink(filepath.Join(root, "bin", "go"), filepath.Join(env.WorkDir, "bin", "go"))
}

// registry serves $WORK/registry on loopback as $REGISTRY. A request for
// a file leaves an empty one of its name in $WORK/asked.
func serveRegistry(ts *testscript.TestScript, _ bool, _ []string) {
	work := ts.Getenv("WORK")
	files := http.FileServer(http.Dir(filepath.Join(work, "registry")))
	ts.Check(os.Mkdir(filepath.Join(work, "asked"), 0o755))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := os.WriteFile(filepath.Join(work, "asked", filepath.Base(r.URL.Path)), nil, 0o644); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		files.ServeHTTP(w, r)
	}))
	ts.Defer(server.Close)
	ts.Setenv("REGISTRY", server.URL)
}

// image NAME [FILE...] gives the story a private podman, in which NAME is now the test image with those files.
func importImage(ts *testscript.TestScript, _ bool, args []string) {
	engine := engines.Podman(ts.Value(testKey{}).(engines.T))
	ts.Check(engine.Import(args[0], args[1:]...))
	for _, entry := range engine.Env {
		name, value, _ := strings.Cut(entry, "=")
		ts.Setenv(name, value)
	}
}

// keys prints the API key of each request to the story's model.
func sentKeys(ts *testscript.TestScript, _ bool, _ []string) {
	for _, request := range modelOf(ts).Requests() {
		_, err := fmt.Fprintln(ts.Stdout(), request.Header.Get("X-Api-Key"))
		ts.Check(err)
	}
}
