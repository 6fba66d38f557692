package codex

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
)

// access is the flags that say what Codex may do.
func access(turn agent.Turn) []string {
	if !turn.ReadOnly {
		// Codex's own sandbox makes .git read-only.
		return []string{"--dangerously-bypass-approvals-and-sandbox"}
	}
	// A trusted project's settings can start programs outside the sandbox.
	var untrusted []string
	for dir, last := turn.Dir, ""; dir != last; dir, last = filepath.Dir(dir), dir {
		untrusted = append(untrusted, agent.Literal(dir)+`={trust_level="untrusted"}`)
	}
	return []string{
		"--sandbox=read-only", "--ephemeral", "-c", `approval_policy="never"`, "-c", "project_doc_max_bytes=0",
		"-c", "projects={" + strings.Join(untrusted, ",") + "}",
	}
}

// pin gets variables past the policy that filters the environment of Codex's shell.
func pin(pinned proc.Env, user userConfig) (flags []string) {
	if len(pinned) == 0 {
		return nil
	}
	values, only := pinned.Map(), append([]string{}, user.Shell.IncludeOnly...)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		flags = append(flags, "-c", "shell_environment_policy.set."+name+"="+agent.Literal(values[name]))
		if len(only) > 0 {
			only = append(only, name)
		}
	}
	return append(flags, "-c", "shell_environment_policy.include_only="+agent.Literal(only))
}
