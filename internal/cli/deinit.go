package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/app/deinit"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) deinitCommand() *cobra.Command {
	var how deinit.Options
	tell := func(left deinit.Left, err error) error {
		if err != nil {
			a.err.bundles(left)
			return err
		}
		return show(a, left, func() { a.out.left(left, how) })
	}
	cmd := command("deinit", "Remove all that belay added to this project", cobra.NoArgs)
	cmd.Long = "Remove all that belay added to this project: its tasks, settings, worktrees, features, refs and branches.\n" +
		"It refuses while work exists only there, unless --bundle exports that work first."
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !deinit.HasProject(a.dir) {
			return tell(deinit.Hooks(cmd.Context(), a.dir, how))
		}
		return a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
			return tell(p.Deinit.Deinit(ctx, how))
		})(cmd, args)
	}
	cmd.Flags().BoolVar(&how.DryRun, "dry-run", false, "show what would go, and remove nothing")
	cmd.Flags().StringVar(&how.Bundle, "bundle", "", "first write the work that only belay has to `FILE`, a new git bundle")
	cmd.Flags().BoolVar(&how.Force, "force", false, "with --bundle: give up what no snapshot can hold, such as a file that is too large")
	return cmd
}

func (p *printer) items(heading string, items []string) {
	if len(items) > 0 {
		p.verbatim(strong(heading))
	}
	for _, item := range items {
		p.verbatim("  " + text.Safe(item))
	}
}

func (p *printer) left(left deinit.Left, how deinit.Options) {
	if !how.DryRun {
		p.items("Removed:", left.Removed)
		p.items("Kept:", left.Kept)
		p.bundles(left)
		if how.Bundle != "" && len(left.Bundles) == 0 {
			p.line("No work existed only here, so no bundle was written.")
		}
		return
	}
	p.items("Would remove:", left.Removed)
	p.items("Would keep:", left.Kept)
	p.items("Work that exists nowhere else:", left.Work)
	if len(left.Work) > 0 && how.Bundle == "" {
		p.line("Take it with you: belay deinit --bundle FILE")
	}
}

func (p *printer) bundles(left deinit.Left) {
	for _, bundle := range left.Bundles {
		p.items("Saved in "+text.Path(bundle.Path)+", as branches:", bundle.Branches)
		p.items("Get it back with:", bundle.Restore)
	}
}
