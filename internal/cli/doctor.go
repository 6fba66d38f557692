package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/app/doctor"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Check everything that a run needs", Args: cobra.NoArgs,
		Long: "Check everything that a run needs, without prompting and without calling a model. It exits with 1 if it finds a problem.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings, err := a.preflight(cmd.Context())
			err = showResult(a, findings, err, func() {
				marks := map[preflight.Level]string{preflight.OK: good("ok"), preflight.Warning: warn("warning"), preflight.Problem: bad("problem")}
				var rows [][]string
				for _, f := range findings {
					rows = append(rows, []string{marks[f.Level], f.Name, text.Line(f.Detail, 2000)})
				}
				a.out.table("", rows)
			})
			return failIf(slices.ContainsFunc(findings, func(f preflight.Finding) bool { return f.Level == preflight.Problem }), err)
		},
	}
}

// preflight runs the doctor's checks. A project that cannot be opened is a finding too.
func (a *invocation) preflight(ctx context.Context) ([]preflight.Finding, error) {
	p, err := project.Open(ctx, a.dir, a.by())
	if err != nil {
		return doctor.Unopened(ctx, err), nil
	}
	return p.Doctor.Preflight(ctx), p.Close()
}
