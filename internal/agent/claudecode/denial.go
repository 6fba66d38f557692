package claudecode

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/text"
)

// denied is a call of a tool that the CLI did not allow.
type denied struct {
	Tool  string `json:"tool_name"`
	Input struct {
		Command  string `json:"command"`
		FilePath string `json:"file_path"`
	} `json:"tool_input"`
}

var (
	commits = text.Pattern(`\bgit\b[^;&|\n]*\s(add|commit)\b`)
	pushes  = text.Pattern(`\bgit\b[^;&|\n]*\spush\b`)
)

// denial names the setting that has kept the agent from a tool, or is nil. Nobody is there to answer the CLI's question, so an ask rule denies.
func (r *reader) denial() *agent.Denial {
	if len(r.result.Denials) == 0 || r.turn.ReadOnly {
		return nil
	}
	find := func(command *regexp.Regexp) int {
		return slices.IndexFunc(r.result.Denials, func(d denied) bool { return command.MatchString(d.Input.Command) })
	}
	commit, push := find(commits()), find(pushes())
	shown := r.result.Denials[max(commit, push, 0)]
	denial := &agent.Denial{Commit: commit >= 0, Push: push >= 0, Most: mayBypass(r.turn.Env) && r.mode != "bypassPermissions"}
	cause := "look for a rule in permissions.ask or permissions.deny, or a PreToolUse hook, in its settings.json"
	if denial.Most {
		cause = "permissions.disableBypassPermissionsMode has put it in the mode " + text.Line(r.mode, 40) +
			"; remove that setting, or allow the tools in permissions.allow"
	}
	denial.Why = fmt.Sprintf("Claude Code's settings denied %s (%s): %s", shown.Tool, text.Line(cmp.Or(shown.Input.Command, shown.Input.FilePath), 200), cause)
	return denial
}
