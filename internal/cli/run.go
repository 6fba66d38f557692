package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app/runs"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/task"
)

func (a *invocation) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Work through the tasks",
		Long: "Work through the tasks, until none can run or a person is needed. Ctrl-C stops cleanly, and\n" +
			"the next run goes on from there. While a task of the last run is unfinished, a run keeps that one's\n" +
			"--executor, -j, --git and --pr, unless one of these is given.\n" +
			"A task that began in a sandbox stays there without --executor host.\n\n" +
			"It exits with 0 if all is well, 1 if a task failed or waits behind one, 2 for a wrong setting,\n" +
			"3 if it paused for a person, and 128 plus the signal if it was stopped.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				meant := "--require-committed="
				if _, err := task.ParseID(args[0]); err == nil {
					meant = "--task "
				}
				return fmt.Errorf("run takes no argument; did you mean %s%s", meant, args[0])
			}
			return nil
		},
	}
	flags := addRunFlags(cmd)
	cmd.Flags().Var(taskID{&flags.opts.Only}, "task", "run only this task")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("task", a.completing(taskChoices)))
	cmd.RunE = a.inProjectAsItIs(func(ctx context.Context, p *project.Project, _ []string) (err error) {
		if flags.opts.Settings, err = flags.read(ctx, p); err != nil {
			return err
		}
		if flags.detach && a.underWay == nil {
			return a.detach(ctx, p, nil)
		}
		if err := a.inheritMode(ctx, p, cmd, &flags.opts); err != nil {
			return err
		}
		return a.follow(ctx, func(watch *watcher) (*report.Summary, error) {
			watch.remember = func(terms runs.Terms) (runs.Terms, error) { return p.Runs.SwapTerms(ctx, terms) }
			return p.Runs.Run(ctx, flags.opts, watch)
		})
	})
	return cmd
}

// runFlags are those that run and do share.
type runFlags struct {
	cmd      *cobra.Command
	opts     engine.Options
	require  string
	detach   bool
	readMode func(context.Context, *project.Project) error
}

func addRunFlags(cmd *cobra.Command) *runFlags {
	f := &runFlags{cmd: cmd, opts: engine.Defaults()}
	flags, opts := cmd.Flags(), &f.opts
	flags.StringVar(&f.require, "require-committed", "", "save what done means, for later runs too: =committed, =pushed or =off; alone, at least committed")
	flags.Lookup("require-committed").NoOptDefVal = "on"
	flags.IntVar(&opts.MaxFailures, "max-failures", opts.MaxFailures, "pause after `N` attempts in a row that leave their work uncommitted or unfinished")
	flags.DurationVar(&opts.RetryWait, "retry-wait", opts.RetryWait, "wait this long before trying a task, a provider or a remote again")
	flags.DurationVar(&opts.TaskTimeout, "task-timeout", opts.TaskTimeout, "stop an agent after this long in one attempt at a task; 0 sets no limit")
	flags.Float64Var(&opts.Limit.USD, "cost-limit", 0, "pause when the run has spent this many `USD`")
	flags.Var(tokenCount{&opts.Limit.Tokens}, "token-limit", "pause when the run has used this many tokens, such as 500000 or 20M")
	flags.Var(deadline{&opts.Until}, "until", "stop with the work saved at a time of day, such as 07:00, or after a duration, such as 8h")
	flags.BoolVar(&opts.TryNow, "try-now", false, "do not wait out a usage limit or an outage that an earlier run has met")
	flags.BoolVar(&opts.KeepGoing, "keep-going", false, "set an unfinished task's work aside on a branch instead of pausing")
	flags.BoolVar(&opts.PullRequest, "pr", false, "merge the tasks' work into a new branch, and open one pull request at the end")
	flags.BoolVar(&opts.NoFence, "no-fence", false, "let agents and commands on the host write anywhere, in this run")
	flags.BoolVar(&f.detach, "detach", false, "run in the background, and outlive the terminal; what keeps it from starting is still shown")
	opts.LogLine = startedLine()
	f.readMode = modeFlags(cmd, opts)
	return f
}

// read completes the options, and returns the settings that the flags stand for.
func (f *runFlags) read(ctx context.Context, p *project.Project) ([]config.Change, error) {
	if err := f.readMode(ctx, p); err != nil || !f.cmd.Flags().Changed("require-committed") {
		return nil, err
	}
	return requirement(ctx, p, f.require)
}

// forWholeRun lists the flags that were given, and that cannot hold for just one of a run's tasks.
func (f *runFlags) forWholeRun() (given []string) {
	for _, name := range []string{
		"max-failures", "retry-wait", "task-timeout", "cost-limit", "token-limit", "until", "try-now", "pr", "no-fence", "git", "shared-tree", "multi-agent",
	} {
		if f.cmd.Flags().Changed(name) {
			given = append(given, "--"+name)
		}
	}
	if f.opts.ExecutorGiven && f.opts.Executor == task.Host {
		given = append(given, "--executor host")
	}
	return given
}

// follow shows a run as it goes, and then how it ended.
func (a *invocation) follow(ctx context.Context, start func(*watcher) (*report.Summary, error)) error {
	// A closed pipe must not end a run in the middle of a task.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	watch := &watcher{out: a.err, underWay: a.underWay}
	summary, err := start(watch)
	// A run that failed before its first task has only its error to show.
	err = errors.Join(err, watch.close())
	if summary == nil || err != nil && len(summary.Tasks) == 0 && !a.json {
		return err
	}
	shown := api.SummaryOf(summary)
	if err = errors.Join(err, show(a, shown, func() { a.out.summary(shown) })); err != nil {
		return err
	}
	return exitFor(ctx, summary)
}

// requirement reads --require-committed. Without a value it never weakens pushed.
func requirement(ctx context.Context, p *project.Project, value string) ([]config.Change, error) {
	if value != "on" {
		return config.Requirement(strings.ToLower(value)).Changes()
	}
	settings, err := p.Config(ctx)
	if err != nil || settings.Committed {
		return nil, err
	}
	return config.RequireCommitted.Changes()
}

func exitFor(ctx context.Context, s *report.Summary) error {
	signalled, _ := errors.AsType[stopped](context.Cause(ctx))
	switch {
	case s.Interrupted:
		return exitCode(128 + int(signalled.signal))
	case s.Pause != nil, s.Waits():
		return exitPaused
	case !s.AllWell():
		return exitFailed
	}
	return nil
}
