package cli

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) eventsCommand() *cobra.Command {
	var id task.ID
	var follow bool
	cmd := &cobra.Command{
		Use: "events", Short: "Print the journal", Long: "Print the journal, oldest first. With --json, one object a line.", Args: cobra.NoArgs,
		RunE: a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
			encoder := json.NewEncoder(a.out.raw)
			encoder.SetEscapeHTML(false)
			return p.Status.EachEvent(ctx, id, follow, func(e journal.Event) error {
				if a.json {
					return encoder.Encode(e)
				}
				a.out.line("%s  %-17s %s", faint(e.Time.Local().Format(time.DateTime)), e.Type, eventLine(e))
				return a.out.failure
			})
		}),
	}
	cmd.Flags().Var(taskID{&id}, "task", "show only the task with this id")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new events")
	return cmd
}

func (a *invocation) costCommand() *cobra.Command {
	var id task.ID
	cmd := command("cost", "Show what each task spent, by role, provider and model", cobra.NoArgs)
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
		cost, err := p.Status.Cost(ctx, id)
		return showResult(a, cost, err, func() { a.out.cost(cost) })
	})
	cmd.Flags().Var(taskID{&id}, "task", "show only the task with this id")
	return cmd
}

func (p *printer) cost(cost status.Cost) {
	amounts := func(u agent.Usage) []string {
		return []string{humanize.Comma(u.InputTokens), humanize.Comma(u.CachedTokens), humanize.Comma(u.OutputTokens), dollars(u.USD)}
	}
	rows := [][]string{header("TASK", "ROLE", "PROVIDER", "MODEL", "TURNS", "INPUT", "CACHED", "OUTPUT", "COST")}
	unpriced, turns := false, 0
	for _, e := range cost.Entries {
		role := string(e.Role)
		if e.Role == task.Gatekeeper {
			role += " (review)"
		}
		id := e.TaskID.String()
		if e.TaskID == 0 {
			id = "-"
		}
		rows = append(rows, append([]string{id, role, string(e.Provider), text.Line(e.Model, 40), strconv.Itoa(e.Turns)}, amounts(e.Usage)...))
		unpriced = unpriced || e.USD == nil
		turns += e.Turns
	}
	p.table("", append(rows, append([]string{strong("total"), "", "", "", strconv.Itoa(turns)}, amounts(cost.Total)...)))
	if unpriced {
		p.line("%s", faint("A dash means that the provider reports no cost; the total leaves it out."))
	}
}
