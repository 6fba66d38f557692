package host_test

import (
	"testing"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/executortest"
	"github.com/belay-run/belay/internal/executor/host"
)

func TestMain(m *testing.M) { executortest.Main(m) }

func TestContract(t *testing.T) {
	executortest.Run(t, executortest.Subject{
		Open: func(*testing.T, *executortest.Project) (executor.Executor, error) { return host.Executor{}, nil },
	})
}
