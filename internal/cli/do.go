package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belay-run/belay/internal/app/runs"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/task"
)

// oneOffFlags adds the flags that do and wrap share. The function that it returns reads them, and the other setting flags.
func oneOffFlags(settings *settingFlags) func() runs.OneOff {
	settings.add("check", config.CheckCommand, "a shell command that must pass, such as the tests")
	review := settings.cmd.Flags().Bool("review", false, "hold pushes until a reviewer approves: the project's, else another vendor's CLI")
	allowed := allowFlag(settings.cmd)
	return func() runs.OneOff { return runs.OneOff{Values: settings.given(), Review: *review, Allowed: *allowed} }
}

// inAnyRepository is inProject for a command that needs no belay init.
func (a *invocation) inAnyRepository(cmd *cobra.Command, args []string, do action) error {
	p, abandon, err := project.Ensure(cmd.Context(), a.dir, a.by())
	if err != nil {
		return err
	}
	if err = do(cmd.Context(), p, args); err == nil {
		return p.Close()
	}
	removed, closeErr := abandon(cmd.Context())
	if removed && !errors.Is(err, config.ErrUntrusted) && (suggested().MatchString(err.Error()) || strings.Contains(err.Error(), "sandbox.yaml")) {
		err = fmt.Errorf("%w\nthat needs a project; start one with: belay init", err)
	}
	return errors.Join(err, closeErr)
}

func (a *invocation) doCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "do [PROMPT] [-]", Short: "Have an agent do one thing, and commit it; needs no set-up",
		Long: "Run one task in this repository with an installed agent, until its work is committed. Without PROMPT, the\n" +
			"prompt comes from stdin; a - after it adds stdin to it. The flags hold for this task alone, and the exit codes are those of run.\n\n" +
			"If a run is going, that takes the task at once, in a worktree of its own, and this command follows it.",
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 2 && args[1] == "-" {
			return nil
		}
		return oneText(cobra.ArbitraryArgs)(cmd, args)
	}
	settings := &settingFlags{cmd: cmd}
	settings.addAgent()
	settings.add("command", config.Command, "a shell command to use as the agent")
	settings.add("instructions", config.Instructions, "rules to add to the prompt")
	read := oneOffFlags(settings)
	flags := addRunFlags(cmd)
	cmd.Flags().Lookup("require-committed").Usage = "what done means for this task: =committed, =pushed or =off; else at least committed"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		prompt, piped, err := a.textOf(cmd, args, "prompt")
		if err != nil {
			return err
		} else if strings.TrimSpace(prompt) == "" {
			return fault.Usage.Errorf(`say what to do, as in: belay do "fix the flaky test"`)
		}
		return a.inAnyRepository(cmd, args, func(ctx context.Context, p *project.Project, _ []string) (err error) {
			asked := read()
			if asked.Changes, err = flags.read(ctx, p); err != nil {
				return err
			}
			if flags.detach && a.underWay == nil {
				return a.detach(ctx, p, piped)
			}
			// A run takes its executor from its first task, which must never lead it onto the host.
			if flags.opts.Executor != task.Host {
				asked.Values[config.ExecutorKind] = flags.opts.Executor.String()
			}
			a.out.results = true
			asked.RunFlags = flags.forWholeRun()
			return a.follow(ctx, func(watch *watcher) (*report.Summary, error) { return p.Runs.Do(ctx, prompt, asked, flags.opts, watch) })
		})
	}
	return cmd
}

// textOf returns the text that args give, with stdin if they ask for that, and also the part from stdin. what names the text.
func (a *invocation) textOf(cmd *cobra.Command, args []string, what string) (given string, piped *string, err error) {
	if len(args) > 0 && args[0] != "-" {
		given = args[0]
	}
	if slices.Contains(args, "-") || len(args) == 0 && !term.IsTerminal(int(os.Stdin.Fd())) {
		input, err := readText(cmd.InOrStdin(), "-")
		if err != nil {
			return "", nil, fault.Usage.Errorf("the %s on stdin: %w", what, err)
		}
		return strings.TrimPrefix(given+"\n\n"+input, "\n\n"), &input, nil
	} else if info, err := os.Stdin.Stat(); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		// Reading it unasked would wait for ever where a caller has only left it open.
		a.err.line("Stdin is not read. To add it to the %s, end the command with: -", what)
	}
	return given, nil, nil
}
