package sandbox_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/executortest"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/suite"
)

func TestMain(m *testing.M) { executortest.Main(m) }

func mirror(t *testing.T, p *executortest.Project, kind task.Executor, commands ...string) (executor.Executor, error) {
	s, err := sandbox.Open(t.Context(), p.Needs(kind, commands...))
	if err != nil {
		return nil, err
	}
	return p.Mirror(s)
}

func TestContractOnBubblewrap(t *testing.T) {
	engines.RequireBubblewrap(t)
	executortest.Run(t, executortest.Subject{Isolates: true, Open: func(t *testing.T, p *executortest.Project) (executor.Executor, error) {
		return mirror(t, p, task.Sandbox)
	}})
}

func TestContractOnPodman(t *testing.T) {
	suite.FullOnly(t)
	inContainers(t, policy.Podman, engines.Podman(t))
}

func TestContractOnDocker(t *testing.T) { inContainers(t, policy.Docker, engines.Docker(t)) }

func use(t *testing.T, engine engines.Engine) {
	for _, entry := range engine.Env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

func inContainers(t *testing.T, name policy.Engine, engine engines.Engine) {
	use(t, engine)
	t.Cleanup(func() {
		if left, err := engine.Command("ps", "--all", "--quiet").Output(); err != nil || len(left) > 0 {
			t.Errorf("containers are left: %s (%v)", left, err)
		}
	})
	executortest.Run(t, executortest.Subject{Isolates: true, Limits: true, Open: func(t *testing.T, p *executortest.Project) (executor.Executor, error) {
		p.SetPolicy(fmt.Sprintf("engine: %s\nimage: %s\n%s", name, engine.Image, p.Policy))
		return mirror(t, p, task.Container)
	}})
}
