package guest

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/policy"
)

// probe finds what is missing inside, before any model is called.
func (g *guest) probe(ctx context.Context) (err error) {
	if g.Probe == nil {
		return nil
	}
	g.done.Lacking = "git"
	if _, err := git.Version(ctx); err != nil {
		return err
	}
	for _, program := range g.Probe {
		g.done.Lacking = program
		// The shell knows its own commands, and a script need not be executable.
		_, exit, err := agent.Ask(ctx, proc.Environ(), "sh", "-c", `command -v "$1" || test -f "$1"`, "sh", program)
		if err != nil {
			return err
		} else if exit.Code != 0 {
			return fmt.Errorf("%s was not found", program)
		}
	}
	if g.Agent.Provider != "" {
		kind, err := providers.Find(g.Agent.Provider)
		g.done.Lacking = kind.Program
		if err == nil {
			g.done.AgentVersion, err = providers.Version(ctx, g.Agent, proc.Environ())
		}
		if err != nil {
			return err
		}
	}
	g.done.Lacking = ""
	return nil
}

// checkLimits reads the control group, since an engine without root may only warn of a limit that it ignores.
func checkLimits(memory int64, processes int) error {
	for _, limit := range []struct {
		key   string
		most  int64
		files []string
	}{
		{"memory", memory, []string{"memory.max", "memory/memory.limit_in_bytes"}},
		{"processes", int64(processes), []string{"pids.max", "pids/pids.max"}},
	} {
		kept := limit.most == 0
		for _, file := range limit.files {
			data, _ := os.ReadFile("/sys/fs/cgroup/" + file) // Each version of control groups has one of the two.
			value, err := strconv.ParseInt(strings.TrimSpace(string(data)), 10, 64)
			kept = kept || err == nil && value <= limit.most
		}
		if !kept {
			return fmt.Errorf("the container engine does not enforce limits.%s here, which without root takes cgroups v2; "+
				"remove that line from %s", limit.key, policy.File)
		}
	}
	return nil
}
