package e2e

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/suite"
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
	"checker": notOnTheBase + `echo check-$(where) >>"$STAGE/calls"
		for name in $(cat /dev/null *.needs 2>/dev/null); do test -e $name || { echo "$name is missing"; exit 1; }; done`,
	// hang holds the pipe $STAGE/alive open for as long as it lives, which is until $STAGE/go exists.
	"hang": notOnTheBase + `mkfifo "$STAGE/alive" 2>/dev/null || true; exec 8<>"$STAGE/alive"; touch "$STAGE/hanging"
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
	// onFleet is bubblewrap, on workers.
	onFleet isolation = "fleet"
)

func TestSandbox(t *testing.T) { tellIsolated(t, inBubblewrap, "testdata/sandbox/quick") }

func TestSandboxHost(t *testing.T) { tellIsolated(t, inBubblewrap, "testdata/sandbox/bubblewrap") }

func TestSandboxImage(t *testing.T) { tellIsolated(t, inPodman, "testdata/sandbox/image") }

func TestSandboxMore(t *testing.T) {
	suite.FullOnly(t)
	tellIsolated(t, inBubblewrap, "testdata/sandbox/more")
}

func TestSandboxContainers(t *testing.T) {
	suite.FullOnly(t)
	t.Parallel()
	for _, in := range []isolation{inPodman, inDocker} {
		t.Run(string(in), func(t *testing.T) {
			t.Parallel()
			for _, dir := range []string{"quick", "more"} {
				t.Run(dir, func(t *testing.T) { tellIsolated(t, in, "testdata/sandbox/"+dir) })
			}
			t.Run("dying", func(t *testing.T) { dieIsolated(t, in, crash.BundleAdmitted, "on") })
		})
	}
}

func TestSandboxImageInDocker(t *testing.T) {
	suite.FullOnly(t)
	tellIsolated(t, inDocker, "testdata/sandbox/image")
}

// tellIsolated tells stories with vars in their environment, where $EXECUTOR names
// the executor and, for a container, $ENGINE and $IMAGE its engine and image.
func tellIsolated(t *testing.T, in isolation, dir string, vars ...string) {
	t.Parallel()
	vars = append(vars, in.require(t)...)
	cmds := commands()
	maps.Copy(cmds, map[string]command{
		"project": sandboxProject, "policy": sandboxPolicy, "gate": sandboxGate, "called": sandboxCalled,
		"serve": serveMarker, "keys": modelKeys, "alive": alive, "dies": dies,
		"next": mergeNext, "ended": mergeEnded, "history": mergeHistory, "capture": capture, "picture": picture, "gc": collectGarbage,
	})
	if in == onFleet {
		vars = append(vars, startFleet(t, cmds)...)
	}
	testscript.Run(t, testscript.Params{
		Dir: dir, Cmds: cmds, RequireExplicitExec: true,
		Condition: func(name string) (bool, error) {
			holds, known := map[string]bool{"container": in == inPodman || in == inDocker, "fleet": in == onFleet}[name]
			if !known {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return holds, nil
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
	case inBubblewrap, onFleet:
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
