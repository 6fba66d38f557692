package isolated_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/box"
	"github.com/belay-run/belay/internal/executor/executortest"
	"github.com/belay-run/belay/internal/executor/isolated"
	"github.com/belay-run/belay/internal/executor/policy"
	"github.com/belay-run/belay/internal/executor/wire"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/engines"
)

func TestMain(m *testing.M) { executortest.Main(m) }

func needs(p *executortest.Project, kind task.Executor, commands ...string) isolated.Needs {
	return isolated.Needs{Dir: statedir.Dir{Root: p.Root.Dir}, Checkout: p.Checkout, Kind: kind, Agent: p.Agent, Commands: commands}
}

// mirror opens the executor as a run does.
func mirror(t *testing.T, p *executortest.Project, kind task.Executor, commands ...string) (executor.Executor, error) {
	s, err := isolated.Open(t.Context(), needs(p, kind, commands...))
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() {
		if err := (&box.Box{Dir: isolated.BoxOf(p.Tree.Dir)}).Discard(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return s.Mirror(isolated.Reflection{
		Worktree: p.Worktree, Branch: executortest.Branch, Targets: []string{"main"}, Saving: p.Saving,
		Terms:  wire.Terms{Base: p.Base, MaxFile: p.Saving.MaxFile},
		Extras: func() ([]git.Ref, []git.OID) { return nil, nil },
		Remote: func() git.OID { return "" },
		Note:   func(notes ...string) { t.Log("note:", notes) },
		Door: func() salvage.Door {
			return salvage.Door{
				Request: salvage.Request{Subject: "test", MaxFile: p.Saving.MaxFile}, Scope: salvage.Scope{Run: 1, Task: 7},
				Attic: salvage.NewAttic(s.Dir.Attics()), Record: func(salvage.Snapshot, []salvage.Gap) error { return nil },
			}
		},
	})
}

func TestContractOnBubblewrap(t *testing.T) {
	engines.RequireBubblewrap(t)
	executortest.Run(t, executortest.Subject{Isolates: true, Open: func(t *testing.T, p *executortest.Project) (executor.Executor, error) {
		return mirror(t, p, task.Sandbox)
	}})
}

func TestContractOnPodman(t *testing.T) { inContainers(t, policy.Podman, engines.Podman(t)) }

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
