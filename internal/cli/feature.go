package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app/features"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) featureCommand() *cobra.Command {
	names := a.completing(func(ctx context.Context, p *project.Project) (choices []string, err error) {
		features, err := p.Features.List(ctx)
		for _, f := range features {
			choices = append(choices, f.Slug)
		}
		return choices, err
	})
	list := command("list", "List the features", cobra.NoArgs)
	list.Aliases = []string{"ls"}
	list.RunE = a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
		features, err := p.Features.List(ctx)
		return showResult(a, features, err, func() { a.out.features(features) })
	})
	pr := command("pr NAME", "Push a feature, and open or update its pull request", cobra.ExactArgs(1))
	pr.ValidArgsFunction = names
	pr.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		return a.proposed(p.PullRequests.Feature(ctx, args[0]))
	})
	var force bool
	remove := command("remove NAME", "Remove a feature's worktree, after saving what it holds", cobra.ExactArgs(1))
	remove.ValidArgsFunction = names
	remove.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		removed, err := p.Features.Remove(ctx, args[0], force)
		return showResult(a, removed, err, func() {
			a.out.line("Removed the feature %s", text.Line(args[0], 100))
			a.out.fields("  ", [][]string{
				{"its commits stay on:", removed.Branch}, {"saved:", strings.Join(text.Convert[string](removed.Saved), ", ")},
				{"its tasks and ignored files, for 30 days:", text.Safe(removed.Trash)},
			})
		})
	})
	remove.Flags().BoolVar(&force, "force", false, forceUsage)
	return group("feature", "Work on a branch beside the project, with its own tasks and settings", a.featureNewCommand(), list, pr, remove)
}

func (a *invocation) featureNewCommand() *cobra.Command {
	var base string
	var titles []string
	cmd := command("new NAME", "Make a feature", cobra.ExactArgs(1))
	cmd.Long = "Make a locked worktree on the branch belay/feature/NAME. It is a project of its own, with a copy of this one's settings."
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		f, err := p.Features.New(ctx, args[0], base, titles, a.err.raw)
		return showResult(a, f, err, func() {
			a.out.line("Made the feature %s on %s, from %s, with %s", f.Slug, f.Branch, text.Safe(f.Base), text.Count(len(titles), "task"))
			a.out.warnings(f.Warnings...)
			a.out.remedies([]api.Way{{To: "run it", Command: "belay -C " + text.Path(f.Path) + " run"},
				{To: "propose it", Command: "belay feature pr " + f.Slug}})
		})
	})
	cmd.Flags().StringVar(&base, "base", "", "start from this `BRANCH`, and not the current one")
	cmd.Flags().StringArrayVar(&titles, "task", nil, "add a task with this `TITLE`; may be repeated")
	return cmd
}

func (p *printer) features(features []features.Feature) {
	if len(features) == 0 {
		p.line("No features. Make one with: belay feature new NAME")
		return
	}
	rows := [][]string{header("FEATURE", "BASE", "STATE", "DONE", "PULL REQUEST", "PATH")}
	for _, f := range features {
		var all int
		for _, n := range f.Tasks {
			all += n
		}
		done := fmt.Sprintf("%d of %d", f.Tasks[task.Done], all)
		rows = append(rows, []string{f.Slug, text.Safe(f.Base), string(f.State), done, text.Line(f.PullRequest, 200), text.Path(f.Path)})
	}
	p.table("", withoutEmpty(4, rows))
}

func (a *invocation) proposed(opened forge.Opened, err error) error {
	return showResult(a, opened, err, func() { a.out.pullRequest(opened) })
}

func (p *printer) pullRequest(opened forge.Opened) {
	verb := "Opened"
	if opened.Updated {
		verb = "Updated"
	}
	p.line("%s the pull request %s", verb, strong(text.Line(opened.URL, 500)))
}
