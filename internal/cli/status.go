package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/diffs"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const (
	// maxDone is how many done tasks each part of the status shows, and summaryLines how much of what their agents said.
	maxDone, summaryLines = 10, 4
	// failureLines is how much of a failure is shown.
	failureLines = 25
)

func (a *invocation) statusCommand() *cobra.Command {
	cmd := command("status", "Show what needs you, what deserves a look, and where the project stands", cobra.NoArgs)
	all := cmd.Flags().Bool("all", false, "show every way out of a pause, and not just the likeliest")
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
		s, err := api.StatusOf(p.Status.Status(ctx))
		if err != nil {
			return err
		}
		p.Status.AddWorkers(ctx, s.Status)
		a.out.all = *all
		page := &statusPage{printer: a.out, Status: s, stat: func(id task.ID) (diffs.Stat, error) { return p.Output.Stat(ctx, id) }}
		return show(a, s, page.print)
	})
	return cmd
}

// statusPage prints a status in the order of what matters.
type statusPage struct {
	*printer
	*api.Status
	stat func(task.ID) (diffs.Stat, error)
	// begun says that a part has been printed.
	begun bool
}

func (p *statusPage) print() {
	needs := func(t *record.Task) bool {
		cutOff := t.Status == task.InProgress && p.State != app.Running
		return t.Status.NeedsPerson() || t.LeftBranch != "" || cutOff
	}
	if p.Pause != nil || len(p.Decisions) > 0 || slices.ContainsFunc(p.Attention, needs) {
		p.heading(bad("Needs you"))
		p.needsYou(p.Pause, p.Decisions)
		p.unfinished(needs)
	}
	if len(p.Look)+len(p.Warnings) > 0 {
		p.heading(warn("Deserves a look"))
		p.done(p.Look)
		for _, warning := range p.Warnings {
			p.line("\n%s %s", warn("warning:"), text.Safe(warning))
		}
	}
	if others := func(t *record.Task) bool { return !needs(t) }; slices.ContainsFunc(p.Attention, others) {
		if p.State == app.Running {
			p.heading("Under way")
		} else {
			p.heading("Unfinished")
		}
		p.unfinished(others)
	}
	if len(p.Recent) > 0 {
		p.heading(good("Done in the last run"))
		p.done(p.Recent)
	}
	if len(p.PullRequests) > 0 {
		p.heading("Pull requests")
		var rows [][]string
		for _, pull := range p.PullRequests {
			rows = append(rows, []string{text.Line(pull.URL, 200), string(pull.State), text.Line(pull.Title, 60), faint(text.Line(pull.Waits, 200))})
		}
		p.table("  ", rows)
	}
	p.project()
}

func (p *statusPage) heading(name string) {
	p.gap()
	p.line("%s", strong(name))
}

func (p *statusPage) gap() {
	if p.begun {
		p.line("")
	}
	p.begun = true
}

func (p *statusPage) project() {
	state := string(p.State)
	if p.State == app.Running {
		state += fmt.Sprintf(" (pid %d)", p.PID)
	}
	p.gap()
	p.line("State: %s\nTasks: %s\nAgent: %s", strong(state), p.counts(), agentName(p.Settings.Coder()))
	enforced := p.Settings
	if enforced.Executor.Isolates() {
		enforced = preflight.Enforced(task.RunMode{Isolation: task.OwnWorktree}, enforced)
	}
	for _, promise := range promises(enforced, p.Repository, p.FenceState) {
		p.line("%s: %s", promise.name, promise)
	}
	p.fleet(p.Fleet)
	if p.State == app.Idle && p.Ready {
		p.line("\nGo on with: %s", strong("belay run"))
	}
}

func (p *statusPage) counts() string {
	var counts []string
	for _, status := range task.Statuses() {
		n := p.Tasks[status]
		if status == task.Done {
			n -= p.Unchanged
		}
		if n > 0 {
			counts = append(counts, byStatus(status, "", fmt.Sprintf("%d %s", n, status)))
		}
		if status == task.Done && p.Unchanged > 0 {
			counts = append(counts, warn(fmt.Sprintf("%d changed nothing", p.Unchanged)))
		}
	}
	return cmp.Or(strings.Join(counts, ", "), `none; add one: belay task add "TITLE"`)
}

// done prints the newest of tasks.
func (p *statusPage) done(tasks []status.Done) {
	if earlier := len(tasks) - maxDone; earlier > 0 {
		p.line("\n%s left out; see them with: belay report, or belay task list", text.Count(earlier, "earlier task"))
	}
	for _, d := range tasks[max(len(tasks)-maxDone, 0):] {
		outcome := good("done")
		if d.Why != nil {
			outcome = warn("done, and " + strings.Join(text.Convert[string](d.Why), ", and "))
		}
		p.line("\ntask %d %s: %s", d.ID, outcome, text.Line(d.Title, 100))
		p.flags(d.Flags)
		if r := d.Task.Review; r != nil && r.Overrule != nil {
			p.line("  overruled by %s: %s", text.Safe(r.Overrule.By), text.Line(r.Overrule.Reason, 300))
		}
		if slices.Contains(d.Why, record.FollowUpLeft) || slices.Contains(d.Why, record.NotBroughtBack) {
			p.line("  where that is: belay task show %d", d.ID)
		}
		if pull := d.Task.PullRequest; pull != nil {
			p.line("  %s (%s)", text.Line(pull.URL, 200), pull.State)
		}
		p.summaryOf(d.Task)
	}
}

// summaryOf prints the start of what a task's agent has said, and then the task's files, its check and its review.
func (p *statusPage) summaryOf(t *record.Task) {
	lines := slices.DeleteFunc(strings.Split(t.Summary, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	if t.Reason != task.AgentFailed && !strings.Contains(t.Diagnosis, t.Summary) {
		for _, line := range lines[:min(len(lines), summaryLines)] {
			p.verbatim("  " + faint("│ ") + text.Line(line, 300))
		}
		if len(lines) > summaryLines {
			p.line("  %s", faint(fmt.Sprintf("│ … the rest: belay task show %d", t.ID)))
		}
	}
	stat, err := p.stat(t.ID)
	if err != nil {
		p.line("  its files cannot be listed: %s", text.Line(err.Error(), 300))
	} else if len(stat) > 0 {
		p.verbatim("  " + filesOf(stat) + " · check: " + text.Safe(cmp.Or(t.Work.Check, "none")) + " · review: " + cmp.Or(reviewed(t.Review), "none"))
	}
}

// filesOf is a stat on one line.
func filesOf(stat diffs.Stat) string {
	var names []string
	for _, file := range stat {
		names = append(names, file.Path)
	}
	return stat.String() + " (" + text.Paths(names, len(names)) + ")"
}

// unfinished prints the wanted ones of the tasks that are not finished, each with what moves it on.
func (p *statusPage) unfinished(wanted func(*record.Task) bool) {
	described := 0
	for _, t := range p.Attention {
		if !wanted(t) {
			continue
		}
		p.line("\ntask %d %s: %s", t.ID, outcome(t), text.Line(t.Title, 100))
		p.standing(t)
		if described < maxDone && t.Status != task.InProgress {
			described++
			p.summaryOf(t)
		}
		p.remedies(api.Ways(p.waysOn(t)...))
	}
}

func (p *statusPage) standing(t *record.Task) {
	if t.Place.Waits != "" && p.State == app.Running {
		p.line("  waits: %s", text.Line(t.Place.Waits, 1000))
	} else if t.Place.Worker != "" {
		p.line("  on the worker %s", text.Safe(t.Place.Worker))
	}
	cleared := t.Reason == task.UncommittedWork && t.Work.Left == ""
	if t.Question != "" {
		p.quote(t.Question)
	} else if t.Status != task.InProgress && !cleared && t.Reason != task.Guarded {
		p.trouble(t.Diagnosis)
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
}

func (p *statusPage) waysOn(t *record.Task) (remedies []task.Remedy) {
	next := t.NextAmong(p.Decisions)
	switch {
	case t.Reason == task.Guarded && t.Reopens():
		remedies = append(remedies, task.Overrule.For(t.ID).To("overrule the guard"), task.TellTask.For(t.ID).To("or tell the agent what to do"))
		if t.Wraps != nil {
			remedies[1] = t.Again().To("or mend it")
		}
	case next.Action == task.AnswerTask:
		remedies = append(remedies, next.To("answer"))
	case next.Action != "" && (p.State != app.Running || next.Action != task.Run):
		remedies = append(remedies, next.To("next"))
	}
	if next.Action == task.ResetTask && t.Status == task.Failed {
		remedies = append(remedies, task.TellTask.For(t.ID).To("or tell the agent what to do"))
	}
	if t.FollowsUp() && t.Status.NeedsPerson() {
		remedies = append(remedies, task.SkipTask.For(t.ID).To("or keep the earlier result"))
	}
	if t.LeftBranch != "" {
		remedies = append(remedies, task.AcceptTask.For(t.ID).To("or, if its work is there in another form"))
	}
	for _, saved := range p.Saved {
		if *saved.TaskID == t.ID {
			remedies = append(remedies, task.ShowSaved.With(string(saved.Ref)).To("saved work"))
		}
	}
	return remedies
}

// trouble prints a failure with its lines. The commands in it are belay's own suggestions.
func (p *printer) trouble(why string) {
	if why != "" {
		p.line("  %s", strings.ReplaceAll(text.Safe(text.Excerpt(why, failureLines)), "\n", "\n  "))
	}
}

// needsYou prints a pause and the open decisions, each with its remedies.
func (p *printer) needsYou(pause *api.Pause, open []*record.Decision) {
	if pause != nil {
		p.line("\n%s %s", bad("Paused:"), pause.Reason)
		p.trouble(pause.Detail)
		if p.all {
			p.remedies(pause.Ways)
		} else {
			p.remedies(pause.Likeliest())
		}
	}
	for _, d := range open {
		ways := api.Ways(d.Remedies()...)
		if pause == nil || !slices.Contains(pause.Ways, ways[0]) {
			p.line("\n%s %s", warn(fmt.Sprintf("Decision %d (task %d):", d.ID, d.TaskID)), text.Safe(d.Question))
			p.remedies(ways)
		}
	}
}
