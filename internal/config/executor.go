package config

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/task"
)

// Executor says where agents and commands run.
type Executor struct {
	Kind task.Executor
	// AllowHost is false in strict mode.
	AllowHost        bool
	MaxReproductions int
}

// Isolates reports whether a run that is not told otherwise stays off the host.
func (e Executor) Isolates() bool { return e.Kind != task.Host || !e.AllowHost }

func executorKeys() []Key {
	return []Key{
		{Name: ExecutorKind, Default: task.Host.String(), Help: "Where tasks run without --executor: " + strings.Join(task.Executors(), ", "), set: executorKind},
		{Name: "executor.allow_host", Default: "true", Help: "If false, no agent, check or set-up command runs on the host", set: toggle(func(c *Config) *bool { return &c.Executor.AllowHost })},
		{Name: "max_concurrent_reproductions", Default: "2", Help: "How many reproductions may run at a time; more wait", set: reproductions},
	}
}

func executorKind(c *Config, value string) (string, error) {
	err := c.Executor.Kind.UnmarshalText([]byte(value))
	return c.Executor.Kind.String(), err
}

func reproductions(c *Config, value string) (_ string, err error) {
	most := &c.Executor.MaxReproductions
	if *most, err = strconv.Atoi(strings.TrimSpace(value)); err != nil || *most < 1 || *most > MaxJobs {
		return "", fmt.Errorf("%q is out of range; use 1 to %d", value, MaxJobs)
	}
	return strconv.Itoa(*most), nil
}

// ExecutorKind names the setting that says where tasks run.
const ExecutorKind Name = "executor.kind"
