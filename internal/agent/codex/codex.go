// Package codex drives the Codex CLI.
package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/proc"
)

// Program is the CLI's name on PATH.
const Program = "codex"

// LeastVersion is the oldest that belay has been tried with.
const LeastVersion = "0.150.0"

const keyVariable = "CODEX_API_KEY"

// Agent is Codex.
type Agent struct{ Config agent.Config }

// Check finds the login that a turn would use. The CLI's own status knows
// neither of a key in the environment nor of a custom provider.
func (a Agent) Check(ctx context.Context) (string, error) {
	if _, err := proc.Find(Program); err != nil {
		return "", errors.New("codex is not on PATH; install it with: npm install -g @openai/codex")
	}
	env := a.env(proc.Environ())
	if a.Config.BaseURL != "" {
		return "using codex.base_url", nil
	}
	user, err := readUserConfig(env)
	if err != nil {
		return "", err
	}
	if user.Provider != "" && user.Provider != "openai" {
		if key := user.Providers[user.Provider].EnvKey; key != "" && env.Get(key) == "" {
			return "", fmt.Errorf("codex's provider %s has no key; set %s", user.Provider, key)
		}
		return "using its provider " + user.Provider, nil
	}
	if env.Get(keyVariable) != "" {
		return "logged in (API key)", nil
	}
	_, exit, err := agent.Ask(ctx, env, Program, "login", "status")
	if err == nil && exit.Code != 0 {
		err = errors.New("codex is not logged in; set " + keyVariable + " or run: codex login")
	}
	return "logged in", err
}

// Turn implements agent.Agent.
func (a Agent) Turn(ctx context.Context, turn agent.Turn) (agent.Reply, error) {
	turn.Env = a.env(turn.Env)
	turn.ReadOnly = turn.ReadOnly || turn.NoTools
	user, err := readUserConfig(turn.Env)
	if err != nil {
		failure := &agent.Failure{Kind: agent.BadSetup, Message: err.Error()}
		return agent.Reply{Conversation: turn.Resume, Failure: failure}, nil //nolint:nilerr // The fault is the agent's.
	}
	var reply agent.Reply
	run := func(flags []string) error {
		events := newReader(turn)
		exit, err := turn.Stream(ctx, a.argv(turn, user, flags), events.read)
		reply = events.reply(exit)
		return err
	}
	if turn.NoTools {
		err = withoutTools(ctx, turn.Env, run)
	} else {
		err = run(nil)
	}
	reply.Model = cmp.Or(a.Config.Model, user.Model)
	return reply, err
}

func (a Agent) argv(turn agent.Turn, user userConfig, flags []string) []string {
	argv := []string{Program, "exec"}
	if turn.Resume.ID != "" {
		// Otherwise a resumed thread works where it began, which may be another task's worktree by now.
		argv = append(argv, "--cd="+turn.Dir, "resume")
	}
	// A login shell loses PATH.
	argv = append(argv, "--json", "--skip-git-repo-check", "-c", "allow_login_shell=false")
	// With --disable, Codex would exit once it no longer knows the feature.
	argv = append(argv, "-c", "features.unbounded_connection_retries=false")
	argv = slices.Concat(argv, accessFlags(turn, user), pin(turn, user.Shell), flags)
	// A resumed thread that is not told its model again switches to the default.
	if a.Config.Model != "" {
		argv = append(argv, "--model="+a.Config.Model)
	}
	if a.Config.Effort != "" {
		argv = append(argv, "-c", "model_reasoning_effort="+strconv.Quote(a.Config.Effort))
	}
	if a.Config.BaseURL != "" {
		provider := `name="belay",wire_api="responses",base_url=` + strconv.Quote(a.Config.BaseURL)
		if turn.Env.Get(keyVariable) != "" {
			provider += `,env_key="` + keyVariable + `"`
		}
		argv = append(argv, "-c", `model_provider="belay"`, "-c", "model_providers.belay={"+provider+"}")
	}
	if turn.Resume.ID != "" {
		argv = append(argv, turn.Resume.ID)
	}
	return append(argv, "-")
}

func (a Agent) env(env proc.Env) proc.Env {
	key := cmp.Or(env.Get(keyVariable), a.Config.APIKey)
	if a.Config.BaseURL != "" {
		key = cmp.Or(key, env.Get("OPENAI_API_KEY"))
	}
	if key == "" {
		return env
	}
	return env.With(keyVariable + "=" + key)
}

// accessFlags returns the flags that say what Codex may do.
func accessFlags(turn agent.Turn, user userConfig) []string {
	if !turn.ReadOnly {
		// Codex's own sandbox makes .git read-only.
		return []string{"--dangerously-bypass-approvals-and-sandbox"}
	}
	// A trusted project's settings can start programs outside the sandbox.
	var untrusted []string
	for dir, last := turn.Dir, ""; dir != last; dir, last = filepath.Dir(dir), dir {
		untrusted = append(untrusted, agent.Literal(dir)+`={trust_level="untrusted"}`)
	}
	// The user's own MCP servers run outside the sandbox too, and their tools can write.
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
