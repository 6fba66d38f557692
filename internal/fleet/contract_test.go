package fleet_test

import (
	"context"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/executortest"
	"github.com/belay-run/belay/internal/fleet"
	"github.com/belay-run/belay/internal/fleet/drivers"
	"github.com/belay-run/belay/internal/fleet/worker"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/servers"
	"github.com/belay-run/belay/internal/testkit/suite"
)

func TestMain(m *testing.M) { executortest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setenv(t *testing.T, entries []string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

// farm is a real Temporal with two workers in this process, each with a directory of its own.
type farm struct {
	drivers  *drivers.Drivers
	temporal *servers.Temporal
	settings config.Fleet
}

func newFarm(t *testing.T, blobURL string) *farm {
	engines.RequireBubblewrap(t)
	f := &farm{drivers: drivers.New(), temporal: servers.StartTemporal(t), settings: config.Fleet{BlobURL: blobURL, Queue: "belay", Heartbeat: time.Minute}}
	setenv(t, f.temporal.Env)
	for _, name := range []string{"one", "two"} {
		ctx, drain := context.WithCancel(fleet.With(context.Background(), f.drivers))
		ended, ready := make(chan error), make(chan struct{})
		opts := worker.Options{
			Name: name, Dir: t.TempDir(), BlobURL: blobURL, Queue: f.settings.Queue, Tasks: 4, HandOver: ctx,
			Account: func(c agent.Config) agent.Config { return c }, Ready: func(string) { close(ready) }, Say: func(line string) { t.Log(name, line) },
		}
		go func() { ended <- worker.Serve(ctx, opts) }()
		select {
		case <-ready:
		case err := <-ended:
			drain()
			t.Fatalf("the worker %s did not start: %v", name, err)
		}
		t.Cleanup(func() {
			drain()
			must(t, <-ended)
		})
	}
	return f
}

func (f *farm) blobs(t *testing.T) []fleet.Ref {
	bucket, err := f.drivers.Bucket(context.Background(), f.settings.BlobURL)
	must(t, err)
	refs, err := bucket.List(context.Background(), "")
	must(t, err)
	return refs
}

func (f *farm) open(t *testing.T, p *executortest.Project) (executor.Executor, error) {
	s, err := backends.Open(fleet.With(t.Context(), f.drivers), &config.Config{Fleet: f.settings}, p.Needs(task.Fleet))
	if err != nil {
		return nil, err
	}
	mirror, err := p.Mirror(s)
	if err == nil && p.Policy != "" {
		// What a worker cannot honour shows at its first job.
		_, err = mirror.Exec(t.Context(), p.Command("true"), io.Discard)
	}
	return mirror, err
}

func keepsTheContract(t *testing.T, blobURL string) {
	f := newFarm(t, blobURL)
	t.Run("contract", func(t *testing.T) { executortest.Run(t, executortest.Subject{Isolates: true, Open: f.open}) })
	if left := f.blobs(t); len(left) > 0 {
		t.Errorf("blobs are left: %v", left)
	}
}

func TestContract(t *testing.T) {
	suite.FullOnly(t)
	keepsTheContract(t, "file://"+filepath.Join(t.TempDir(), "blobs"))
}
