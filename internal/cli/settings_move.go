package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/app/settings"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) configExportCommand() *cobra.Command {
	return &cobra.Command{
		Use: "export [FILE]", Short: "Write the settings, without keys, for another machine", Args: cobra.MaximumNArgs(1),
		RunE: a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
			export, err := p.Settings.Export(ctx)
			if err != nil {
				return err
			}
			for _, name := range export.LeftOut {
				a.err.line("Left out %s: it holds a credential. Set it on the other machine.", name)
			}
			if len(args) > 0 && args[0] != "-" {
				if err := p.Settings.WriteExport(args[0], export); err != nil {
					return err
				}
				return show(a, export, func() { a.out.line("Wrote %s to %s", text.Count(len(export.Values), "setting"), text.Path(args[0])) })
			}
			return show(a, export, func() { _, a.out.failure = io.WriteString(a.out.raw, export.File()) })
		}),
	}
}

func (a *invocation) configImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Apply exported settings, and show what changes", Args: cobra.ExactArgs(1),
		Long: "Apply exported settings, and show what changes. With - they come from stdin. A bad file changes nothing.\n" +
			"Settings include commands that belay runs: read a file of somebody else's with --dry-run first.",
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "show the changes, and make none")
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		name, data, err := readInput(cmd.InOrStdin(), args[0], config.MaxExport)
		if err != nil {
			return err
		}
		var changes []settings.Difference
		in, err := config.ReadImport(name, data)
		if err == nil {
			changes, err = p.Settings.Import(ctx, in, *dryRun)
		}
		if err != nil {
			return fmt.Errorf("nothing was imported: %w", err)
		}
		return show(a, struct {
			DryRun  bool                  `json:"dry_run"`
			Changes []settings.Difference `json:"changes"`
		}{*dryRun, changes}, func() { a.out.differences(changes, *dryRun) })
	})
	return cmd
}

// differences ends with the values that need reading, each in full.
func (p *printer) differences(changes []settings.Difference, dryRun bool) {
	var rows [][]string
	for _, change := range changes {
		rows = append(rows, []string{string(change.Key), cmp.Or(text.Line(change.From, 40), "(unset)") + " → " + cmp.Or(text.Line(change.To, 60), "(unset)")})
	}
	p.table("", rows)
	for _, change := range changes {
		if change.Caution != "" && change.To != "" {
			p.verbatim(fmt.Sprintf("\n%s\n  %s", warn(string(change.Key)+": "+change.Caution), strings.ReplaceAll(text.Safe(strings.TrimSpace(change.To)), "\n", "\n  ")))
		}
	}
	switch count := text.Count(len(changes), "setting"); {
	case len(changes) == 0:
		p.line("Nothing to change.")
	case dryRun:
		p.line("\nWould change %s.", count)
	default:
		p.line("\nChanged %s.", count)
	}
}
