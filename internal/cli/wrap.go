package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/app/runs"
	"github.com/belay-run/belay/internal/engine"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/report"
)

func (a *invocation) wrapCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wrap [flags] -- COMMAND...", Short: "Run an interactive agent, or any command, under belay's promises",
		Long: "Run a command on this terminal, with a baseline and checkpoints, and guard its pushes; with --review, each is\n" +
			"reviewed as it is made. When it exits, its work is checked and saved, as a task. belay exits with the command's status.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the command, as in: belay wrap -- claude")
			}
			return nil
		},
	}
	cmd.Flags().SetInterspersed(false)
	read := oneOffFlags(&settingFlags{cmd: cmd})
	fenced := cmd.Flags().Bool("fence", false, "let the command write only where an unattended agent may")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := runs.FindCommand(a.dir, args[0]); err != nil {
			return err
		}
		return a.inAnyRepository(cmd, args, func(ctx context.Context, p *project.Project, args []string) error {
			return a.wrap(ctx, p, args, read(), *fenced)
		})
	}
	return cmd
}

func (a *invocation) wrap(ctx context.Context, p *project.Project, argv []string, asked runs.OneOff, fenced bool) error {
	// While the command runs, signals are its own. Before and after, they stop belay.
	var attending atomic.Bool
	ctx, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	signals := make(chan os.Signal, 8)
	notifyOfStops(signals)
	defer signal.Stop(signals)
	go func() {
		for sig := range signals {
			if number, ok := sig.(syscall.Signal); ok && !attending.Load() {
				stop(stopped{number})
			}
		}
	}()
	var status *exitCode
	opts := engine.Defaults()
	opts.NoFence = !fenced
	opts.Session = func(ctx context.Context, env proc.Env) (int, error) {
		attending.Store(true)
		defer attending.Store(false)
		exit, err := proc.Attend(ctx, argv, a.dir, proc.Env(os.Environ()).With(env...))
		if err == nil {
			status = new(exitCode(exit.Code))
		}
		return exit.Code, err
	}
	// Standard output is the command's.
	if !a.json {
		a.out = a.err
	}
	err := a.follow(ctx, func(watch *watcher) (*report.Summary, error) {
		return p.Runs.Wrap(ctx, argv, asked, opts, watch)
	})
	_, reported := errors.AsType[exitCode](err)
	switch {
	case status == nil && err == nil:
		return exitFailed
	case status == nil || err != nil && !reported || ctx.Err() != nil:
		return err
	}
	return *status
}
