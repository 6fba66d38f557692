package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/project"
)

func (a *invocation) testCommand() *cobra.Command {
	return &cobra.Command{
		Use: "test", Short: "Run the project's check command, as a run would", Args: cobra.NoArgs,
		RunE: a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
			output := a.out.raw
			if a.json {
				output = a.err.raw
			}
			exit, err := p.Doctor.Test(ctx, output)
			err = showResult(a, struct {
				Passed bool `json:"passed"`
				executor.Exit
			}{exit.Passed(), exit}, err, func() { a.err.line("the check %s", exit) })
			return failIf(!exit.Passed(), err)
		}),
	}
}
