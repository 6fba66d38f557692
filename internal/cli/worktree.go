package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/engine/janitor"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) worktreeCommand() *cobra.Command {
	list := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the task worktrees", Args: cobra.NoArgs,
		RunE: a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
			pool, err := api.WorktreesOf(p.Pool.List(ctx))
			if err != nil {
				return err
			}
			return show(a, pool, func() {
				if len(pool) == 0 {
					a.err.line("No worktrees. A run makes them with: belay run -j N")
					return
				}
				rows := [][]string{header("PATH", "STATE", "TASK", "BRANCH", "LEFT", "NEXT")}
				for _, w := range pool {
					var id string
					if w.TaskID != nil {
						id = w.TaskID.String()
					}
					rows = append(rows, []string{text.Path(w.Path), w.State, id, text.Safe(w.Branch), text.Line(w.Left, 60), w.Next})
				}
				a.out.table("", rows)
			})
		}),
	}
	var force bool
	prune := &cobra.Command{
		Use: "prune", Short: "Remove the idle and the abandoned ones, after saving what they hold", Args: cobra.NoArgs,
		RunE: a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
			all, err := p.Pool.Prune(ctx, force)
			if all == nil {
				return err
			}
			return errors.Join(err, show(a, all, func() { a.out.swept(all) }))
		}),
	}
	prune.Flags().BoolVar(&force, "force", false, forceUsage)
	return group("worktree", "See and tidy the worktrees that tasks run in", list, prune)
}

func (p *printer) swept(all []janitor.Swept) {
	if len(all) == 0 {
		p.line("No worktrees.")
	}
	for _, swept := range all {
		if !swept.Removed {
			p.line("Kept %s: %s", text.Path(swept.Path), text.Line(swept.Why, 1000))
			continue
		}
		p.line("Removed %s", text.Path(swept.Path))
		p.fields("  ", [][]string{{"saved:", string(swept.Saved)}, {"ignored files, for 30 days:", text.Safe(swept.Trash)}})
	}
}
