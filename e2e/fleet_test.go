package e2e

import (
	"crypto/rand"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/binary"
	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/proctest"
	"github.com/belay-run/belay/internal/testkit/servers"
	"github.com/belay-run/belay/internal/testkit/suite"
	"github.com/belay-run/belay/internal/testkit/tools"
)

var buildFleet = sync.OnceValue(func() error { return binary.Install(binDir, binary.Fleet) })

func TestFleet(t *testing.T) { tellIsolated(t, onFleet, "testdata/fleet") }

// What holds in a sandbox holds on a worker.
func TestFleetAsASandbox(t *testing.T) {
	suite.FullOnly(t)
	for _, dir := range []string{"quick", "more"} {
		t.Run(dir, func(t *testing.T) { tellIsolated(t, onFleet, "testdata/sandbox/"+dir) })
	}
}

func TestFleetFailures(t *testing.T) {
	suite.FullOnly(t)
	tellIsolated(t, onFleet, "testdata/fleet/full")
}

func TestFleetChaos(t *testing.T) {
	suite.FullOnly(t)
	tellIsolated(t, onFleet, "testdata/fleet/chaos")
}

// A worker runs in containers what a project's sandbox.yaml names an image for.
func TestFleetInContainers(t *testing.T) {
	suite.FullOnly(t)
	engine := engines.Podman(t)
	tellIsolated(t, onFleet, "testdata/fleet/container", append(engine.Env, "ENGINE=podman", "IMAGE="+engine.Image)...)
}

func TestFleetOutage(t *testing.T) {
	suite.FullOnly(t)
	tellIsolated(t, onFleet, "testdata/fleet/outage")
}

// startFleet starts a Temporal for some stories, and gives them its variables and the commands for it.
func startFleet(t *testing.T, cmds map[string]command) (vars []string) {
	temporal := servers.StartTemporal(t)
	if err := buildFleet(); err != nil {
		t.Fatal(err)
	}
	maps.Copy(cmds, map[string]command{
		"worker": startWorker, "send": signalWorker, "gone": workerGone, "swept": blobsSwept,
		// temporal kill|start is for a story that has the server to itself.
		"temporal": func(_ *testscript.TestScript, _ bool, args []string) {
			map[string]func(){"kill": temporal.Kill, "start": temporal.Start}[args[0]]()
		},
	})
	return append(temporal.Env, "EXECUTOR=fleet", "TEMPORAL="+tools.Require(t, tools.Temporal))
}

// joinFleet gives the story's project a queue and a blob store of its own, and the worker "one".
func joinFleet(ts *testscript.TestScript) {
	ts.Setenv("QUEUE", rand.Text())
	ts.Setenv("BLOBS", "file://"+filepath.Join(ts.Getenv("WORK"), "blobs"))
	ts.Check(ts.Exec("sh", "-ec", `belay config set fleet.blob_url $BLOBS; belay config set fleet.queue $QUEUE`))
	startWorker(ts, false, []string{"one"})
}

// worker NAME [FLAG...] starts one with a directory of its own and no git settings, and waits
// until it asks for work. It writes to $WORK/NAME.log, and its id is in $WORK/NAME.pid.
func startWorker(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("sh", append([]string{"-ec", `cd "$WORK"; mkdir -p $0.home
		HOME=$WORK/$0.home belay worker --name $0 --queue $QUEUE --blob-url $BLOBS --dir $0.worker "$@" >$0.log 2>&1 & echo $! >$0.pid
		until grep -q ' takes ' $0.log; do kill -0 $! || { cat $0.log; exit 1; }; sleep 0.05; done`}, args...)...))
	pid := workerID(ts, args[0])
	ts.Defer(func() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // The story may have ended it.
		awaitExit(ts, pid)
		ts.Logf("the worker %s said:\n%s", args[0], ts.ReadFile(filepath.Join(ts.Getenv("WORK"), args[0]+".log")))
	})
}

func workerID(ts *testscript.TestScript, name string) int {
	pid, err := strconv.Atoi(strings.TrimSpace(ts.ReadFile(filepath.Join(ts.Getenv("WORK"), name+".pid"))))
	ts.Check(err)
	return pid
}

// send SIGNAL NAME signals a worker.
func signalWorker(ts *testscript.TestScript, _ bool, args []string) {
	signal := map[string]syscall.Signal{"KILL": syscall.SIGKILL, "TERM": syscall.SIGTERM, "STOP": syscall.SIGSTOP, "CONT": syscall.SIGCONT}[args[0]]
	ts.Check(syscall.Kill(workerID(ts, args[1]), signal))
}

// gone NAME waits until a worker has ended.
func workerGone(ts *testscript.TestScript, _ bool, args []string) {
	awaitExit(ts, workerID(ts, args[0]))
}

func awaitExit(ts *testscript.TestScript, pid int) {
	for deadline := time.Now().Add(time.Minute); proctest.Running(pid); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("process %d does not end", pid)
		}
	}
}

// swept requires the blob store to be empty.
func blobsSwept(ts *testscript.TestScript, neg bool, _ []string) {
	left, err := filepath.Glob(filepath.Join(ts.Getenv("WORK"), "blobs", "*", "*"))
	if ts.Check(err); len(left) > 0 != neg {
		ts.Fatalf("the blob store has: %q", left)
	}
}
