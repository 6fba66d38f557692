package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/app/runs"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) planCommand() *cobra.Command {
	var how runs.Planning
	cmd := command("plan [GOAL]", "Have the agent split the goal into tasks, reading only", oneText(cobra.ArbitraryArgs))
	cmd.Long = "Have the agent read the project and split its goal into tasks with dependencies, then add and show them.\n" +
		"A GOAL that is given becomes the project's."
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		how.Goal = strings.Join(args, "")
		watch := &watcher{out: a.err}
		watch.goLive()
		tasks, err := p.Runs.Plan(ctx, how, watch)
		return showResult(a, tasks, errors.Join(err, watch.close()), func() { a.out.plan(tasks, how.DryRun) })
	})
	cmd.Flags().BoolVar(&how.DryRun, "dry-run", false, "only show the plan")
	cmd.Flags().BoolVar(&how.Add, "add", false, "plan more, although tasks are waiting")
	return cmd
}

func (p *printer) plan(tasks []*record.Task, dryRun bool) {
	for _, t := range tasks {
		heading := strong(t.ID.String() + ". " + text.Line(t.Title, 200))
		if len(t.DependsOn) > 0 {
			heading += faint("  after " + task.Join(t.DependsOn, ", "))
		}
		p.verbatim(heading)
		if t.Description != "" {
			p.verbatim("   " + strings.ReplaceAll(text.Safe(strings.TrimSpace(t.Description)), "\n", "\n   "))
		}
		p.line("")
	}
	if dryRun {
		p.line("Nothing was added. With --json this can be saved, edited, and read by: belay task import FILE")
		return
	}
	p.line("Added %s. Change one with belay task edit ID, or start: %s", text.Count(len(tasks), "task"), strong("belay run"))
}
