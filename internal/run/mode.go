package run

import (
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/task"
)

// LastMode stands beside the settings, and has the Flags of the latest run.
const LastMode = "run.mode"

// Flags are those of belay run that choose the same mode again, each after a space.
func (o Options) Flags() string {
	flags := map[task.Isolation]string{
		task.OwnWorktree: fmt.Sprintf(" -j %d", o.Jobs), task.OwnBranch: " --git", task.SharedTree: fmt.Sprintf(" --shared-tree -j %d", o.Jobs),
	}[o.Isolation]
	if o.Executor != task.Host {
		flags = strings.TrimSuffix(flags, " -j 1")
	}
	if o.ExecutorGiven {
		flags = " --executor " + o.Executor.String() + flags
	}
	if o.Propose != "" {
		flags = strings.TrimSuffix(flags, " -j 1") + " --pr"
	}
	if o.MultiAgent {
		flags += " --multi-agent"
	}
	return flags
}
