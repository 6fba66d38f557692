package codex

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
)

// access is the flags that say what Codex may do.
func access(turn agent.Turn, user userConfig) []string {
	if !turn.ReadOnly {
		// Codex's own sandbox makes .git read-only.
		return []string{"--dangerously-bypass-approvals-and-sandbox"}
	}
	// A trusted project's settings can start programs outside the sandbox.
	var untrusted []string
	for dir, last := turn.Dir, ""; dir != last; dir, last = filepath.Dir(dir), dir {
		untrusted = append(untrusted, agent.Literal(dir)+`={trust_level="untrusted"}`)
	}
	// So do the user's own MCP servers, whose tools can write.
	var servers []string
	for _, name := range slices.Sorted(maps.Keys(user.Servers)) {
		servers = append(servers, agent.Literal(name)+"={enabled=false}")
	}
	return []string{
		"--sandbox=read-only", "--ephemeral", "-c", `approval_policy="never"`,
		// The repository's AGENTS.md and skills would instruct the reviewer, trusted or not.
		"-c", "project_doc_max_bytes=0", "-c", "skills.include_instructions=false",
		"-c", "projects={" + strings.Join(untrusted, ",") + "}", "-c", "mcp_servers={" + strings.Join(servers, ",") + "}",
	}
}
