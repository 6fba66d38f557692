package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/text"
)

// detach has another belay carry the same command out in the background.
// What keeps that from starting is reported here, with its exit code.
func (a *invocation) detach(ctx context.Context, p *project.Project, prompt *string) error {
	log, err := p.Runs.RunLog()
	if err != nil {
		return err
	}
	var stdin io.Reader
	if prompt != nil {
		stdin = strings.NewReader(*prompt)
	}
	started, err := proc.Detach(ctx, a.args, stdin, log)
	if err = errors.Join(err, log.Close()); err != nil {
		return err
	}
	said, err := os.ReadFile(log.Name())
	if err != nil {
		return err
	}
	if len(said) > 0 {
		a.err.verbatim(strings.TrimSuffix(text.Safe(string(said)), "\n"))
	}
	if started.Exit != nil {
		if err := os.Remove(log.Name()); err != nil {
			return err
		}
		return exitCode(started.Exit.Code)
	}
	return show(a, struct {
		PID int    `json:"pid"`
		Log string `json:"log"`
	}{started.PID, log.Name()}, func() {
		a.out.line("Running in the background (pid %d), writing to %s", started.PID, text.Path(log.Name()))
		a.out.table("  ", [][]string{{"watch:", strong("belay events --follow")}, {"stop the run:", strong("belay stop [--after-task]")},
			{"afterwards:", strong("belay report")}})
	})
}

func (a *invocation) stopCommand() *cobra.Command {
	var afterTask bool
	cmd := command("stop", "Stop the project's run cleanly, as Ctrl-C would", cobra.NoArgs)
	cmd.RunE = a.inProjectAsItIs(func(ctx context.Context, p *project.Project, _ []string) error {
		result, err := p.Runs.Stop(ctx, afterTask)
		return showResult(a, result, err, func() {
			switch {
			case result.OnFleet > 0:
				a.out.line("Stopped %s on the fleet. The work waits in the blob store; take it up with: %s", text.Count(result.OnFleet, "task"), strong("belay run"))
			case result.Orphans > 0 && !result.Ended:
				a.out.line("No run is going, but a killed one has left %s at work. End that with: %s", text.Count(result.Orphans, "process"), strong("belay stop"))
			case result.Orphans > 0:
				a.out.line("Ended %s that a killed run had left at work, and saved the work. Go on with: %s", text.Count(result.Orphans, "process"),
					strong("belay run"))
			case result.Saved:
				a.out.line("No run is going. The last one was cut off, and its work is now saved. Go on with: %s", strong("belay run"))
			case result.PID == 0:
				a.out.line("No run is going.")
			case result.Ended:
				a.out.line("Stopped the run (pid %d); nothing is lost. Go on with: %s", result.PID, strong("belay run"))
			default:
				a.out.line("The run (pid %d) starts no other task, and ends when those at work do. Watch: %s", result.PID, strong("belay events --follow"))
			}
		})
	})
	cmd.Flags().BoolVar(&afterTask, "after-task", false, "let the tasks that are at work finish first, and return at once")
	return cmd
}
