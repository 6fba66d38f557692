package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/testkit/engines"
)

// stageTools are on the PATH of every story about sandboxes. $STAGE is the one
// directory that a story shares with its sandboxes, and $WORK is only a name there.
var stageTools = map[string]string{
	"save": mergeTools["save"],
	// where says on which side of the boundary it runs.
	"where": `if [ -e "$WORK/remote.git/HEAD" ]; then echo host; else echo inside; fi`,
	// A turn runs $STAGE/taskID.ATTEMPT.TURN, or else $STAGE/taskID.
	"coder": `echo agent >>"$STAGE/calls"; cat >"$STAGE/prompt$BELAY_TASK_ID"; script=$STAGE/task$BELAY_TASK_ID
		if [ -f "$script.$BELAY_ATTEMPT.$BELAY_TURN" ]; then script=$script.$BELAY_ATTEMPT.$BELAY_TURN; fi
		exec 3>&1 1>&2; . "$script"; echo TASK_DONE >&3`,
	// The reviewer rejects once for $WORK/reject, and is out while there is $WORK/outage.
	"reviewer": `cat >"$WORK/reviewed"; echo review >>"$STAGE/calls"; test ! -e "$WORK/outage"
		if rm "$WORK/reject" 2>/dev/null; then echo '{"verdict": "request_changes", "summary": "No.", "findings": [{"severity": "major", "message": "Not yet."}]}'
		else echo '{"verdict": "approve", "summary": "Fine.", "findings": []}'; fi`,
	// The check wants each file that a *.needs file names.
	"checker": `echo check-$(where) >>"$STAGE/calls"
		for name in $(cat /dev/null *.needs 2>/dev/null); do test -e $name || { echo "$name is missing"; exit 1; }; done`,
	// hang keeps $STAGE/alive locked for as long as it lives, which is until $STAGE/go exists.
	"hang": `exec 8>"$STAGE/alive"; flock 8; touch "$STAGE/hanging"
		until [ -e "$STAGE/go" ] || [ ! -e "$STAGE/hanging" ]; do sleep 0.1; done`,
	// launch is belay run for the background. It leaves belay's id in $WORK/pid and its exit status in $WORK/status.
	"launch": `status=0; sh -c 'echo $$ >"$WORK/pid"; exec belay run' || status=$?; echo $status >"$WORK/status"`,
}

// isolation is what a story's tasks run in: bubblewrap, podman or docker.
type isolation string

const (
	inBubblewrap isolation = "bubblewrap"
	inPodman     isolation = "podman"
	inDocker     isolation = "docker"
)

func TestSandbox(t *testing.T) { tellIsolated(t, inBubblewrap, "testdata/sandbox/quick") }

func TestSandboxHost(t *testing.T) { tellIsolated(t, inBubblewrap, "testdata/sandbox/bubblewrap") }

func TestSandboxImage(t *testing.T) { tellIsolated(t, inPodman, "testdata/sandbox/image") }

// tellIsolated tells stories with vars in their environment, where $EXECUTOR names
// the executor and, for a container, $ENGINE and $IMAGE its engine and image.
func tellIsolated(t *testing.T, in isolation, dir string, vars ...string) {
	t.Parallel()
	vars = append(vars, in.require(t)...)
	cmds := commands()
	maps.Copy(cmds, map[string]command{
		"project": sandboxProject, "policy": sandboxPolicy, "gate": sandboxGate, "called": sandboxCalled, "serve": serveMarker, "keys": modelKeys,
		"next": mergeNext, "ended": mergeEnded, "history": mergeHistory, "capture": capture, "picture": picture, "gc": collectGarbage,
	})
	testscript.Run(t, testscript.Params{
		Dir: dir, Cmds: cmds, RequireExplicitExec: true,
		Condition: func(name string) (bool, error) {
			if name != "container" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return in != inBubblewrap, nil
		},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, vars...)
			return errors.Join(setUp(env), setStage(env))
		},
	})
}

func (in isolation) require(t *testing.T) (vars []string) {
	start := engines.Podman
	switch in {
	case inBubblewrap:
		engines.RequireBubblewrap(t)
		return []string{"EXECUTOR=sandbox"}
	case inDocker:
		start = engines.Docker
	case inPodman:
	}
	engine := start(t)
	return append(engine.Env, "EXECUTOR=container", "ENGINE="+string(in), "IMAGE="+engine.Image)
}

func setStage(env *testscript.Env) error {
	stage := filepath.Join(env.WorkDir, "stage")
	bin := filepath.Join(stage, "tools")
	env.Setenv("STAGE", stage)
	// A container engine needs programs from sbin.
	env.Setenv("PATH", bin+":"+env.Getenv("PATH")+":/usr/sbin")
	err := errors.Join(os.MkdirAll(bin, 0o755), os.WriteFile(filepath.Join(stage, "calls"), nil, 0o644))
	for name, script := range stageTools {
		err = errors.Join(err, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh -e\n"+script+"\n"), 0o755))
	}
	return err
}

// project [DIR] is repo with belay set up to isolate, at the top or in DIR, which it enters.
func sandboxProject(ts *testscript.TestScript, _ bool, args []string) {
	repo(ts, false, nil)
	dir := ts.MkAbs(append(args, ".")[0])
	ts.Check(errors.Join(os.MkdirAll(dir, 0o755), ts.Chdir(dir)))
	ts.Check(ts.Exec("sh", "-ec", `belay init --command coder; belay config set executor.kind $EXECUTOR`))
	sandboxPolicy(ts, false, nil)
}

// policy [LINE...] makes .belay/sandbox.yaml of these lines and of those that bring in $STAGE.
func sandboxPolicy(ts *testscript.TestScript, _ bool, lines []string) {
	stage, path := ts.Getenv("STAGE"), ""
	if engine := ts.Getenv("ENGINE"); engine != "" {
		lines, path = append(lines, "engine: "+engine, "image: "+ts.Getenv("IMAGE")), fmt.Sprintf(", %q", "PATH="+stage+"/tools:/usr/local/bin:/usr/bin:/bin")
	}
	lines = append(lines, fmt.Sprintf("mounts: [%q]", stage+":rw"), "env: [WORK, STAGE"+path+"]\n")
	ts.Check(os.WriteFile(ts.MkAbs(".belay/sandbox.yaml"), []byte(strings.Join(lines, "\n")), 0o644))
}

// gate switches the review gate on.
func sandboxGate(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("belay", "review", "gate", "--enable", "--mode", "fix", "--command", "reviewer"))
}

// called WHO... requires these calls since the last time.
func sandboxCalled(ts *testscript.TestScript, _ bool, want []string) {
	path := filepath.Join(ts.Getenv("STAGE"), "calls")
	if got := strings.Join(strings.Fields(ts.ReadFile(path)), " "); got != strings.Join(want, " ") {
		ts.Fatalf("called %q, want %q", got, want)
	}
	ts.Check(os.WriteFile(path, nil, 0o644))
}

// serve NAME IP starts a server at a loopback address, and writes its host and port to
// $NAME and $STAGE/NAME. It answers "marker", and makes $WORK/NAME.reached.
func serveMarker(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", args[1]+":0")
	ts.Check(err)
	reached := filepath.Join(ts.Getenv("WORK"), args[0]+".reached")
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := os.WriteFile(reached, nil, 0o644); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = fmt.Fprintln(w, "marker") // The story misses it if this fails.
	})}}
	server.Start()
	ts.Defer(server.Close)
	ts.Setenv(args[0], listener.Addr().String())
	ts.Check(os.WriteFile(filepath.Join(ts.Getenv("STAGE"), args[0]), []byte(listener.Addr().String()), 0o644))
}

// keys prints the Authorization header of each request to the model.
func modelKeys(ts *testscript.TestScript, _ bool, _ []string) {
	for _, request := range modelOf(ts).Requests() {
		_, err := fmt.Fprintln(ts.Stdout(), request.Header.Get("Authorization"))
		ts.Check(err)
	}
}
