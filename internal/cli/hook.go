package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/app/setup"
	"github.com/belay-run/belay/internal/hook"
	"github.com/belay-run/belay/internal/text"
)

// maxHookInput is far above a prompt that a model takes.
const maxHookInput = 64 << 20

const saveOnlyUsage = "save each turn, and never ask the agent for a commit"

func (a *invocation) hookCommand() *cobra.Command {
	run := command("run", "Answer one event of an agent's CLI, from stdin; the installed hooks call this", cobra.NoArgs)
	saveOnly := run.Flags().Bool("save-only", false, saveOnlyUsage)
	run.RunE = func(cmd *cobra.Command, _ []string) error {
		out, err := answerHook(cmd.Context(), cmd.InOrStdin(), *saveOnly)
		if err != nil {
			out = hook.Output{Notice: "belay did not check this turn: " + text.Line(err.Error(), 600)}
		}
		if out != (hook.Output{}) {
			_ = json.NewEncoder(a.out.raw).Encode(out) // With nobody reading, there is no conversation to tell.
		}
		return nil
	}
	return group("hook", "Have an agent commit before it stops, in your own conversations with it",
		a.setHooksCommand("install", "Add belay's hooks to your settings of the CLI, for every repository", true),
		a.setHooksCommand("uninstall", "Remove belay's hooks, and nothing else", false), run)
}

// answerHook turns a panic into an error, since the agents' CLIs take a panic's exit status 2 to mean "block".
func answerHook(ctx context.Context, stdin io.Reader, saveOnly bool) (out hook.Output, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a fault in belay: %v", cause)
		}
	}()
	in := hook.Input{SaveOnly: saveOnly}
	if err := json.NewDecoder(io.LimitReader(stdin, maxHookInput)).Decode(&in); err != nil {
		return out, fmt.Errorf("read the event: %w", err)
	}
	return setup.Hook(ctx, in)
}

func (a *invocation) setHooksCommand(name, short string, on bool) *cobra.Command {
	var saveOnly bool
	cmd := &cobra.Command{
		Use: name + " " + strings.Join(hook.Providers(), "|"), Short: short, Args: cobra.ExactArgs(1), ValidArgsFunction: fixedChoices(hook.Providers()...),
		RunE: func(_ *cobra.Command, args []string) error {
			provider := agent.Provider(strings.ToLower(args[0]))
			if provider == "claude" {
				provider = agent.ClaudeCode
			}
			edited, err := setup.SetHooks(provider, on, saveOnly)
			return showResult(a, edited, err, func() { a.out.hooks(provider, edited, on, saveOnly) })
		},
	}
	if on {
		cmd.Flags().BoolVar(&saveOnly, "save-only", false, saveOnlyUsage)
	}
	return cmd
}

func (p *printer) hooks(provider agent.Provider, e hook.Edited, on, saveOnly bool) {
	p.line(map[[2]bool]string{
		{true, true}: "Added belay's hooks to %s", {true, false}: "belay's hooks are in %s already",
		{false, true}: "Removed belay's hooks from %s", {false, false}: "%s has no hook of belay's",
	}[[2]bool{on, e.Changed}], text.Path(e.File))
	if !on {
		return
	}
	p.line("In new conversations in any git repository, each turn is saved, and belay undo takes it back.")
	if !saveOnly {
		p.line("The agent is asked once to commit what it leaves.")
	}
	if provider == agent.Codex {
		p.line("%s Codex skips hooks, without a word, until you trust them: start codex, type %s, and trust belay's two.", warn("One more step:"),
			strong("/hooks"))
	}
	if e.Disabled {
		p.line("%s that file sets disableAllHooks, so no hook runs until you remove that", warn("warning:"))
	}
	p.line("To remove the hooks: belay hook uninstall %s", provider)
}
