package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/outgoing"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) retryCommand() *cobra.Command {
	var request app.Request
	cmd := a.onTask("retry", "Repeat the guards, the review or the delivery of a task that one of them stopped",
		func(ctx context.Context, p *project.Project, id task.ID) error {
			return a.follow(ctx, func(watch *watcher) (*report.Summary, error) { return p.For(request).Runs.RetryReview(ctx, id, watch) })
		})
	cmd.Flags().StringVar((*string)(&request.Seen), "if-match", "", "refuse unless the task still has this `VERSION`, from task show --json")
	return cmd
}

func (a *invocation) approveCommand() *cobra.Command {
	var request app.Request
	var reason string
	var dryRun bool
	cmd := a.onTask("approve", "Overrule a guard or a review, on the record, and publish what it covered",
		func(ctx context.Context, p *project.Project, id task.ID) error {
			runs := p.For(request).Runs
			if !dryRun {
				return a.follow(ctx, func(watch *watcher) (*report.Summary, error) {
					return runs.Approve(ctx, id, reason, a.err.outgoing, watch)
				})
			}
			list, err := runs.Outgoing(ctx, id)
			return showResult(a, list, err, func() {
				a.out.outgoing(list)
				a.out.remedies([]api.Way{{To: "approve just this", Command: api.Command(task.Overrule.For(id)) + " --if-match " + string(list.Version)}})
			})
		})
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the record (required)")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only list what would go out")
	cmd.Flags().StringVar((*string)(&request.Seen), "if-match", "", "refuse unless what goes out still has this `VERSION`, from --dry-run")
	return cmd
}

func (p *printer) outgoing(l *outgoing.List) {
	p.line("The approval of task %d covers %s:", l.Task, text.Count(len(l.Commits), "commit"))
	var rows [][]string
	for _, commit := range l.Commits {
		row := []string{commit.OID.Short(), text.Line(commit.Subject, 72)}
		if whose := api.Whose(l, commit); whose != "" {
			row = append(row, warn(whose))
		}
		rows = append(rows, row)
	}
	for _, commit := range l.Drops {
		rows = append(rows, []string{commit.OID.Short(), text.Line(commit.Subject, 72), bad("taken off the remote")})
	}
	p.table("  ", rows)
	if steps := api.Steps(l); steps != nil {
		p.line("Then: %s", text.Safe(strings.Join(steps, "; ")))
	}
}
