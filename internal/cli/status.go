package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/app/doctor"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show where the project stands, and what needs you", Args: cobra.NoArgs,
		RunE: a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
			s, err := api.StatusOf(p.Status.Status(ctx))
			if err != nil {
				return err
			}
			p.Status.AddWorkers(ctx, s.Status)
			return show(a, s, func() { a.out.status(s) })
		}),
	}
}

func (p *printer) status(s *api.Status) {
	state := string(s.State)
	if s.State == app.Running {
		state += fmt.Sprintf(" (pid %d)", s.PID)
	}
	var counts []string
	for _, status := range task.Statuses() {
		if n := s.Tasks[status]; n > 0 {
			counts = append(counts, byStatus(status, "", fmt.Sprintf("%d %s", n, status)))
		}
	}
	if counts == nil {
		counts = []string{`none; add one: belay task add "TITLE"`}
	}
	p.line("State: %s\nTasks: %s\nAgent: %s", strong(state), strings.Join(counts, ", "), agentName(s.Settings.Coder()))
	enforced := s.Settings
	if enforced.Executor.Isolates() {
		enforced = preflight.Enforced(task.RunMode{Isolation: task.OwnWorktree}, enforced)
	}
	for _, promise := range promises(enforced, s.Repository, s.FenceState) {
		p.line("%s", strings.Join(promise, " "))
	}
	p.fleet(s.Fleet)
	for _, t := range s.Attention {
		p.line("\ntask %d %s: %s", t.ID, outcome(t), text.Line(t.Title, 100))
		if t.Place.Waits != "" && s.State == app.Running {
			p.line("  waits: %s", text.Line(t.Place.Waits, 1000))
		} else if t.Place.Worker != "" {
			p.line("  on the worker %s", text.Safe(t.Place.Worker))
		}
		cleared := t.Reason == task.UncommittedWork && t.Work.Left == ""
		if t.Status != task.InProgress && t.Diagnosis != "" && !cleared && t.Reason != task.Guarded {
			p.line("  %s", text.Line(t.Diagnosis, 1000))
		}
		if t.Status != task.Done {
			p.flags(t.Flags)
		}
		if t.LeftBranch != "" {
			p.line("  the tasks that depend on it wait; its last commit was %s", t.Work.Head.Short())
		}
		if t.Work.Aside != "" && !t.Work.Open {
			p.line("  its work is set aside on the branch %s", t.Work.Aside)
		}
		var remedies []task.Remedy
		for _, saved := range s.Saved {
			if *saved.TaskID == t.ID {
				remedies = append(remedies, task.ShowSaved.With(string(saved.Ref)).To("saved work"))
			}
		}
		if t.Reason == task.Guarded && t.Reopens() {
			remedies = append(remedies, task.Overrule.For(t.ID).To("overrule the guard"), t.Again().To("or have the agent try again"))
		} else if next := t.NextAmong(s.Decisions); next.Action != "" && (s.State != app.Running || next.Action != task.Run) {
			remedies = append(remedies, next.To("next"))
		}
		if t.LeftBranch != "" {
			remedies = append(remedies, task.AcceptTask.For(t.ID).To("or, if its work is there in another form"))
		}
		p.remedies(api.Ways(remedies...))
	}
	p.flagged(s.Flagged)
	for _, warning := range s.Warnings {
		p.line("\n%s %s", warn("warning:"), text.Safe(warning))
	}
	p.needsYou(s.Pause, s.Decisions)
	if s.State == app.Idle && s.Ready {
		p.line("\nGo on with: %s", strong("belay run"))
	}
}

// needsYou prints a pause and the open decisions, each with its remedies.
func (p *printer) needsYou(pause *api.Pause, open []*record.Decision) {
	if pause != nil {
		p.line("\n%s %s\n  %s", bad("Paused:"), pause.Reason, text.Line(pause.Detail, 2000))
		p.remedies(pause.Ways)
	}
	for _, d := range open {
		ways := api.Ways(d.Remedies()...)
		if pause == nil || !slices.Contains(pause.Ways, ways[0]) {
			p.line("\n%s %s", warn(fmt.Sprintf("Decision %d (task %d):", d.ID, d.TaskID)), text.Safe(d.Question))
			p.remedies(ways)
		}
	}
}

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
