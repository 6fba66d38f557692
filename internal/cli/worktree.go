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
	list := command("list", "List the task worktrees", cobra.NoArgs)
	list.Aliases = []string{"ls"}
	list.RunE = a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
		pool, err := api.WorktreesOf(p.Pool.List(ctx))
		return showResult(a, pool, err, func() {
			rows := [][]string{header("PATH", "STATE", "TASK", "BRANCH", "LEFT", "NEXT")}
			for _, w := range pool {
				var id string
				if w.TaskID != nil {
					id = w.TaskID.String()
				}
				rows = append(rows, []string{text.Path(w.Path), w.State, id, text.Safe(w.Branch), text.Line(w.Left, 60), w.Next})
			}
			a.list(rows, "No worktrees. A run makes them with: belay run -j N")
		})
	})
	var force bool
	prune := command("prune", "Remove the idle and the abandoned ones, after saving what they hold", cobra.NoArgs)
	prune.RunE = a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
		all, err := p.Pool.Prune(ctx, force)
		if all == nil {
			return err
		}
		return errors.Join(err, show(a, all, func() { a.out.swept(all) }))
	})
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
