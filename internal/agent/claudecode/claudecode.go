// Package claudecode drives the Claude Code CLI.
package claudecode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
)

// Program is the CLI's name on PATH.
const Program = "claude"

// LeastVersion is the first that says when a conversation cannot be resumed.
const LeastVersion = "2.1.334"

// rootTools are allowed by name when belay runs as root, where the CLI refuses to skip its permission checks.
const rootTools = "Bash,Edit,Write,Read,Glob,Grep,NotebookEdit,WebFetch,WebSearch,Agent,Skill"

// Agent is Claude Code.
type Agent struct{ Config agent.Config }

// Check asks the CLI whether it is logged in.
func (a Agent) Check(ctx context.Context) (string, error) {
	if _, err := proc.Find(Program); err != nil {
		return "", errors.New("claude is not on PATH; install it with: npm install -g @anthropic-ai/claude-code")
	}
	out, exit, err := a.authStatus(ctx)
	if err != nil {
		return "", err
	}
	var status struct {
		LoggedIn bool   `json:"loggedIn"`
		Method   string `json:"authMethod"`
	}
	if err := json.Unmarshal([]byte(out), &status); err != nil {
		return "", fmt.Errorf("%s; repair it with: claude update", exit.Crash("claude auth status").Message)
	}
	if !status.LoggedIn {
		return "", errors.New("claude is not logged in; set ANTHROPIC_API_KEY or run: claude auth login")
	}
	return "logged in (" + status.Method + ")", nil
}

// authStatus runs claude auth status with the settings that the agent's turns will have.
func (a Agent) authStatus(ctx context.Context) (out string, exit agent.Exit, err error) {
	env := a.env(proc.Environ())
	if !a.Config.Reviews {
		return agent.Ask(ctx, env, Program, "auth", "status")
	}
	err = withLogin(env, true, func(flags []string) (err error) {
		out, exit, err = agent.Ask(ctx, env, slices.Concat([]string{Program, "--restricted"}, flags, []string{"auth", "status"})...)
		return err
	})
	return out, exit, err
}

// Turn implements agent.Agent.
func (a Agent) Turn(ctx context.Context, turn agent.Turn) (reply agent.Reply, err error) {
	turn.Env = a.env(turn.Env)
	turn.ReadOnly = turn.ReadOnly || turn.NoTools
	err = withLogin(turn.Env, turn.ReadOnly, func(flags []string) error {
		events := newReader(turn)
		exit, err := turn.Stream(ctx, append(a.argv(turn), flags...), events.read)
		reply = events.reply(exit)
		return err
	})
	return reply, err
}

func (a Agent) argv(turn agent.Turn) []string {
	argv := []string{Program, "--print", "--output-format=stream-json", "--verbose"}
	switch {
	case turn.ReadOnly:
		tools := "Read,Grep,Glob"
		if turn.NoTools {
			tools = ""
		}
		// Without --restricted, the repository's hooks and key helper would still run.
		argv = append(argv, "--tools="+tools, "--strict-mcp-config", "--restricted", "--no-session-persistence")
	case !mayBypass(turn.Env):
		argv = append(argv, "--permission-mode=acceptEdits", "--allowedTools="+rootTools)
	default:
		argv = append(argv, "--dangerously-skip-permissions")
	}
	if len(turn.Pinned) > 0 && !turn.ReadOnly {
		// The repository's settings override the environment, and these override the repository's.
		argv = append(argv, `--settings={"env":`+agent.Literal(turn.Pinned.Map())+"}")
	}
	if a.Config.Model != "" {
		argv = append(argv, "--model="+a.Config.Model)
	}
	if a.Config.Effort != "" {
		// The CLI has no such level, and would use its default.
		argv = append(argv, "--effort="+strings.Replace(a.Config.Effort, "minimal", "low", 1))
	}
	if turn.Resume.ID != "" {
		argv = append(argv, "--resume="+turn.Resume.ID)
	}
	if turn.Budget.USD > 0 {
		argv = append(argv, "--max-budget-usd="+strconv.FormatFloat(turn.Budget.USD, 'f', -1, 64))
	}
	return argv
}

// mayBypass is false where the CLI refuses to skip its permission checks.
func mayBypass(env proc.Env) bool { return os.Geteuid() != 0 || env.Get("IS_SANDBOX") == "1" }

func (a Agent) env(env proc.Env) proc.Env {
	// Nothing wakes an unattended turn, so a background job would only be cut short.
	// The CLI says why it does not start only if it is asked to.
	defaults := proc.Env{"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1", "CLAUDE_CODE_STARTUP_FAILURE_RESULTS=1"}
	return defaults.With(a.Config.AddTo(env, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")...)
}

// loginKeys are the settings that say which account, server and model answer.
var loginKeys = []string{
	"apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh",
	"forceLoginMethod", "forceLoginOrgUUID", "env", "model", "modelOverrides",
}

func userFile(env proc.Env, name string) string {
	return filepath.Join(cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), filepath.Join(env.Get("HOME"), ".claude")), name)
}

// readJSON reads one of the CLI's files. A missing or empty file gives the zero value.
func readJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &value)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return value, fmt.Errorf("claude cannot start until %s is corrected: %w", path, err)
	}
	return value, nil
}

// withLogin calls run with the flags that give a restricted CLI the user's login settings, which --restricted
// would drop. They are passed in a private file, since any user of the machine can read a command line.
func withLogin(env proc.Env, restricted bool, run func(flags []string) error) error {
	if !restricted {
		return run(nil)
	}
	login, err := readJSON[map[string]json.RawMessage](userFile(env, "settings.json"))
	if err != nil {
		return err
	}
	maps.DeleteFunc(login, func(key string, _ json.RawMessage) bool { return !slices.Contains(loginKeys, key) })
	if len(login) == 0 {
		return run(nil)
	}
	return agent.WithJSONFile("pass on claude's login", "belay-claude", login, func(path string) error {
		return run([]string{"--settings=" + path})
	})
}
