package claudecode

import (
	"cmp"
	"fmt"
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

// delivers matches the commands without which no task is done.
var delivers = text.Pattern(`\bgit\b[^;&|\n]*\s(add|commit|push)\b`)

// denial names the setting that has kept the agent from a tool, or is nil. Nobody is there to answer the CLI's question, so an ask rule denies.
func (r *reader) denial() *agent.Denial {
	if len(r.result.Denials) == 0 || r.turn.ReadOnly {
		return nil
	}
	blocking := slices.IndexFunc(r.result.Denials, func(d denied) bool { return delivers().MatchString(d.Input.Command) })
	shown := r.result.Denials[max(blocking, 0)]
	call := fmt.Sprintf("Claude Code's settings denied %s (%s)", shown.Tool, text.Line(cmp.Or(shown.Input.Command, shown.Input.FilePath), 200))
	if mayBypass(r.turn.Env) && r.mode != "bypassPermissions" {
		return &agent.Denial{Blocks: true, Why: call + ": permissions.disableBypassPermissionsMode has put it in the mode " + text.Line(r.mode, 40) +
			"; remove that setting, or allow the tools in permissions.allow"}
	}
	return &agent.Denial{Blocks: blocking >= 0, Why: call + ": look for a rule in permissions.ask or permissions.deny, or a PreToolUse hook, in its settings.json"}
}
