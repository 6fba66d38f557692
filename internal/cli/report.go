package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/task"
)

func (a *invocation) reportCommand() *cobra.Command {
	cmd := command("report", "Write a run's outcome as Markdown, for a pull request or a CI summary", cobra.NoArgs)
	id := cmd.Flags().Int("run", 0, "report on run `N`, and not the latest")
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
		if cmd.Flags().Changed("run") && *id < 1 {
			return fault.Usage.Errorf("--run must be 1 or more")
		}
		found, err := p.Status.Report(ctx, task.RunID(*id))
		if err != nil {
			return err
		}
		report := api.ReportOf(found, p.Command())
		return show(a, report, func() { _, a.out.failure = io.WriteString(a.out.raw, report.Markdown()) })
	})
	return cmd
}
