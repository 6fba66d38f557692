// Package cli is belay's command line. Commands parse, call and print.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/sandbox/guest"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/version"
)

// exitCode is an outcome that has been reported already.
type exitCode int

const (
	exitFailed exitCode = 1
	exitUsage  exitCode = 2
	exitPaused exitCode = 3
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// failIf returns err or, if there is none and the outcome that was just printed is a failure, exitFailed.
func failIf(failed bool, err error) error {
	if err == nil && failed {
		return exitFailed
	}
	return err
}

// suggestions matches cobra's list of similar commands.
var suggestions = text.Pattern(`(?s)\s*Did you mean this\?\s*(\S+).*`)

// noRoom matches the messages for a full disk. Errors from git arrive only as text.
var noRoom = text.Pattern(`(?i)no space left on device|disk quota exceeded|out of diskspace|failed to write new configuration file`)

// stopped is the cause of a context that a signal ended.
type stopped struct{ signal syscall.Signal }

func (s stopped) Error() string { return "stopped by a signal (" + s.signal.String() + ")" }

// invocation is one call of belay.
type invocation struct {
	args []string
	// underWay is set in a detached belay, and tells its parent that the run has started.
	underWay func()
	dir      string
	json     bool
	// actor is set where the hub has started this command for the holder of a token.
	actor    string
	out, err *printer
	// parsed says that the command line was understood.
	parsed bool
}

// by is who the record is to name: the holder of a token, or else whoever runs this command.
func (a *invocation) by() access.Actor {
	if a.actor != "" {
		return access.Actor(a.actor)
	}
	if account, err := user.Current(); err == nil {
		return access.Actor(account.Username)
	}
	return access.Actor(fmt.Sprintf("user %d", os.Getuid()))
}

// Main runs belay with a process's arguments, and returns its exit status.
func Main(args []string) int { return MainWith(context.Background(), args) }

// MainWith is Main under a context that may have a fleet's backend.
func MainWith(ctx context.Context, args []string) int {
	if filepath.Base(args[0]) == hold.Helper {
		return exitOf(hold.Serve(context.Background(), args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	if len(args) == 2 && args[1] == wire.Verb {
		return exitOf(guest.Serve())
	}
	if len(args) == 5 && args[1] == proc.WatchdogVerb {
		return exitOf(proc.EndOrphans(ctx, proc.Tag(args[2]), args[3], args[4]))
	}
	ctx, stop := context.WithCancelCause(proc.WithWatchdog(ctx))
	defer stop(nil)
	signals := make(chan os.Signal, 1)
	notifyOfStops(signals)
	go func() {
		if sig, ok := (<-signals).(syscall.Signal); ok {
			stop(stopped{sig})
		}
	}()
	return execute(ctx, args[1:], os.Stdout, os.Stderr)
}

func notifyOfStops(signals chan<- os.Signal) {
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		// nohup has asked for a hangup to be ignored.
		if sig != syscall.SIGHUP || !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
}

// exitOf ends belay as git's remote helper, as the inside of a sandbox or as a watchdog.
func exitOf(err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, "belay:", text.Safe(err.Error()))
		return int(exitFailed)
	}
	return 0
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &invocation{args: args, underWay: proc.AsDetached(), out: newPrinter(stdout), err: newPrinter(stderr)}
	root := a.root()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	refuseUnknownTopics(root)
	helpErr := refuseHelpOnUnknown(root)
	cmd, err := root.ExecuteContextC(ctx)
	err = cmp.Or(err, *helpErr, a.out.failure)
	if code, reported := errors.AsType[exitCode](err); reported || err == nil {
		return int(code)
	}
	message := strings.TrimSpace(text.Safe(api.Message(err)))
	if !a.parsed {
		message = fmt.Sprintf("%s; see: %s --help", text.Line(suggestions().ReplaceAllString(message, "; did you mean $1"), 500), cmd.CommandPath())
	}
	a.err.line("%s %s", bad("belay:"), message)
	if noRoom().MatchString(message) && !strings.Contains(message, "make room") {
		a.err.line("a disk is full; make room there, and try again")
	}
	if signalled, ok := errors.AsType[stopped](err); ok {
		return 128 + int(signalled.signal)
	}
	if !a.parsed || fault.KindOf(err) == fault.Usage || fault.KindOf(err) == fault.NotFound {
		return int(exitUsage)
	}
	return int(exitFailed)
}

// Root is the tree of commands, for generating their reference.
func Root() *cobra.Command { return (&invocation{}).root() }

func (a *invocation) root() *cobra.Command {
	cobra.EnableCommandSorting = false // The commands are in the order in which people need them.
	root := &cobra.Command{
		Use:   "belay",
		Short: "Run coding agents unattended, and trust the result",
		Long: "belay runs coding agents on a git repository, unattended. No work is lost, a task is done only\n" +
			"when git says so, and with the review gate on, pushes wait for a review.",
		Example:       "  belay do \"Fix the flaky login test\"\n  belay init && belay task add \"Add a logout button\" && belay run\n  belay status",
		SilenceErrors: true, SilenceUsage: true, DisableAutoGenTag: true,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			a.parsed = true
			return a.reachFleet(cmd, args)
		},
	}
	root.Version = version.Current().Version
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", ".", "work as if started in `DIR`")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	root.PersistentFlags().StringVar(&a.actor, "actor", "", "who asked the hub for it")
	cobra.CheckErr(root.PersistentFlags().MarkHidden("actor"))
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("The first day", a.demoCommand(), a.doCommand(), a.initCommand(), a.taskCommand(), a.runCommand(), a.statusCommand(), a.diffCommand(), a.undoCommand())
	section("More ways to work", a.wrapCommand(), a.planCommand(), a.watchCommand(), a.featureCommand(), a.stopCommand(), a.uiCommand())
	section("What a task must pass", a.requireCommittedCommand(), a.requireCheckCommand(), a.testCommand(), a.reviewCommand())
	section("Getting work back", a.decisionCommand(), a.historyCommand(), a.redoCommand(), a.salvageCommand(), a.vaultCommand())
	section("Looking closer", a.reportCommand(), a.costCommand(), a.eventsCommand(), a.worktreeCommand())
	section("Setting up", a.doctorCommand(), a.configCommand(), a.trustCommand(), a.hookCommand(), a.sandboxCommand(), a.workerCommand(),
		a.mcpCommand(), a.tokenCommand(), a.deinitCommand(), a.versionCommand())
	addExamples(root)
	return root
}

// command starts a command. The caller adds its flags and its RunE.
func command(use, short string, args cobra.PositionalArgs) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args}
}

// group is a command that only holds others. Unlike cobra's own, it refuses an unknown one.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// oneText is the check for a command whose one argument may hold spaces.
func oneText(otherwise cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 {
			return fmt.Errorf("%s takes one argument; put it in quotes, as in %q", cmd.Name(), strings.Join(args, " "))
		}
		return otherwise(cmd, args)
	}
}

type action func(ctx context.Context, p *project.Project, args []string) error

// inProject turns an action into a command's RunE. It opens the project, and first saves what a killed run has left.
func (a *invocation) inProject(do action) func(*cobra.Command, []string) error {
	return a.inProjectAsItIs(func(ctx context.Context, p *project.Project, args []string) error {
		if saved, err := p.Runs.SaveKilled(ctx); err != nil {
			a.err.warnings("the last run was cut off, and its work could not be saved yet: " + err.Error())
		} else if saved {
			a.err.line("The last run was cut off, and its work is now saved. See it with: belay salvage list --all")
		}
		return do(ctx, p, args)
	})
}

// inProjectAsItIs is inProject for a command that deals with a killed run itself, or must change nothing.
func (a *invocation) inProjectAsItIs(do action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		p, err := project.Open(cmd.Context(), a.dir, a.by())
		if err != nil {
			return err
		}
		// Suggested commands need the same -C, or they would act on the project in the current directory.
		if cmd.Flags().Changed("directory") {
			command := p.CommandFrom(".")
			a.out.command, a.err.command = command, command
		}
		ctx := home.WithWarnings(cmd.Context(), func(message string) { a.err.warnings(message) })
		err = do(ctx, p, args)
		if backUpErr := p.BackUp(ctx); backUpErr != nil && err == nil {
			a.err.warnings(backUpErr.Error())
		}
		return errors.Join(err, p.Close())
	}
}

// completing offers what list returns, as "value\tdescription", for a command's first argument.
func (a *invocation) completing(list func(context.Context, *project.Project) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (choices []string, directive cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		err := a.inProjectAsItIs(func(ctx context.Context, p *project.Project, _ []string) (err error) {
			choices, err = list(ctx, p)
			return err
		})(cmd, args)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return choices, cobra.ShellCompDirectiveNoFileComp
	}
}

func fixedChoices(choices ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
}
