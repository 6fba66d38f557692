package sandbox_test

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/executor/executortest"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/suite"
)

func ready(t *testing.T, kind task.Executor, policy, command, want string) {
	t.Helper()
	_, err := sandbox.Ready(t.Context(), executortest.NewProject(t, policy).Needs(kind, command))
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("with %q and the command %q, the error is %v; want %q", policy, command, err, want)
	}
}

func TestTheProbeNamesTheFixInBubblewrap(t *testing.T) {
	engines.RequireBubblewrap(t)
	ready(t, task.Sandbox, "", "git status && made-by-the-first", "")
	ready(t, task.Sandbox, "", "no-such-program test", "this machine lacks it too")
	ready(t, task.Sandbox, "image: app", "", "--executor container")
}

func TestTheProbeNamesTheFixInAContainer(t *testing.T) {
	suite.FullOnly(t)
	engine := engines.Podman(t)
	use(t, engine)
	ready(t, task.Host, "image: "+engine.Image, "git status", "")
	ready(t, task.Host, "image: "+engine.Image, "go test", "build an image that has it")
	ready(t, task.Host, "image: localhost/absent", "", "podman pull localhost/absent")
	ready(t, task.Container, "", "", "needs an image")
}
