package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/diffs"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

func (a *invocation) taskListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the tasks", Args: cobra.NoArgs,
		RunE: a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
			tasks, err := p.Tasks.List(ctx)
			return showResult(a, tasks, err, func() {
				rows := [][]string{header("ID", "STATUS", "REVIEW", "FLAGS", "PRIORITY", "AFTER", "WORKER", "TITLE")}
				for _, t := range tasks {
					rows = append(rows, []string{t.ID.String(), outcome(t), reviewed(t.Review), flaggedBy(t.Flags), strconv.Itoa(t.Priority),
						task.Join(t.DependsOn, ","), text.Line(t.Place.Worker, 40), text.Line(t.Title, 100)})
				}
				a.list(withoutEmpty(2, withoutEmpty(3, withoutEmpty(6, rows))), `No tasks yet. Add one with: belay task add "TITLE"`)
			})
		}),
	}
}

func (a *invocation) taskShowCommand() *cobra.Command {
	return a.onTask("show", "Show a task and how it went", func(ctx context.Context, p *project.Project, id task.ID) error {
		t, err := p.Tasks.Get(ctx, id)
		if err != nil {
			return err
		}
		open, err := p.Saved.Decisions(ctx)
		if err != nil {
			return err
		}
		history, err := p.Tasks.History(ctx, id)
		if err != nil {
			return err
		}
		if t.Status != task.InProgress || a.json {
			return show(a, t, func() {
				a.out.task(t, api.Command(t.NextAmong(open)))
				a.out.files(p.Output.Stat(ctx, id))
				a.out.earlierResults(t)
				a.out.earlier(history[:max(len(history)-1, 0)])
			})
		}
		status, err := p.Status.Status(ctx)
		if err == nil {
			a.out.task(inProgress(*t, status))
			a.out.earlier(history)
		}
		return err
	})
}

// inProgress returns a running task as it is shown: with what is known of this attempt, in place of the last one's results.
func inProgress(t record.Task, status *status.Status) (_ *record.Task, next string) {
	t.Work, t.Diagnosis, t.Result, t.Summary = record.Work{}, "", "", ""
	for _, saved := range status.Saved {
		if *saved.TaskID == t.ID {
			t.Work.Saved = saved.Ref
		}
	}
	if status.State == app.Running {
		return &t, "belay task diff " + t.ID.String()
	}
	t.Diagnosis = fmt.Sprintf("belay was cut off during attempt %d; its work is kept", t.Attempts)
	return &t, "belay run"
}

// sayIfNeverRan explains why a task has nothing to print.
func (a *invocation) sayIfNeverRan(ctx context.Context, p *project.Project, id task.ID) error {
	t, err := p.Tasks.Get(ctx, id)
	if err == nil && t.Attempts == 0 && !a.json {
		a.err.line("Task %d has not run yet.", id)
	}
	return err
}

func (p *printer) task(t *record.Task, next string) {
	p.line("%s", strong(fmt.Sprintf("Task %d: %s", t.ID, text.Line(t.Title, record.MaxTitle))))
	var rows [][]string
	add := func(name, value string) { rows = append(rows, []string{name + ":", value}) }
	add("Status", outcome(t))
	if pull := t.PullRequest; pull != nil {
		add("Pull request", text.Line(pull.URL, 200)+" ("+string(pull.State)+")")
	}
	add("Priority", strconv.Itoa(t.Priority))
	add("Depends on", task.Join(t.DependsOn, ", "))
	for _, name := range slices.Sorted(maps.Keys(t.Settings)) {
		add(name, text.Line(transcript.NewMasker(os.Environ()).Mask(t.Settings[name]), 100))
	}
	add("Allowed", task.JoinGuards(t.Allowed, ", "))
	add("Attempts", strconv.Itoa(t.Attempts))
	if t.Work.Commits > 0 {
		add("Commits", fmt.Sprintf("%d (%s..%s)", t.Work.Commits, t.Work.Base.Short(), t.Work.Head.Short()))
	}
	if place := t.Place; t.Status == task.Done && place.Merge != nil {
		add("Merged", fmt.Sprintf("into %s at %s", text.Safe(place.Target), place.Merge.To.Short()))
	} else if place.Branch != "" && (t.Work.Commits > 0 || t.Work.Open || t.Status == task.InProgress) {
		add("Branch", text.Safe(place.Branch+", for "+place.Target))
	}
	add("Check", text.Safe(t.Work.Check))
	add("Worktree", text.Safe(string(t.Place.Worktree)))
	add("Worker", text.Safe(t.Place.Worker))
	add("Left", text.Safe(t.Work.Left))
	add("Saved", string(t.Work.Saved))
	if t.Gate != nil && len(t.Gate.Held) > 0 {
		add("Held", text.Count(len(t.Gate.Held), "push"))
	}
	add("Next", next)
	if t.Reason == task.ReviewRejected && t.Gate != nil {
		add("Or", fmt.Sprintf(`belay review approve %d --reason "WHY"`, t.ID))
	}
	if t.Reason == task.Guarded && t.Reopens() {
		add("Or", api.Command(t.Again()))
	}
	p.fields("  ", rows)
	if len(t.Flags) > 0 {
		p.line("\n%s", strong("Guards"))
		p.flags(t.Flags)
	}
	p.review(t.Review)
	p.block("Description", t.Description)
	p.block("Your messages", strings.Join(t.Messages.Sent(), "\n"))
	p.block("Your messages that the agent has yet to get", strings.Join(t.Messages.Unsent(), "\n"))
	p.block("The agent asks", t.Question)
	if t.Reason != task.ReviewRejected && t.Reason != task.Guarded && t.Question == "" {
		p.block("Diagnosis", t.Diagnosis)
	}
	p.block("Notes", strings.Join(t.Notes, "\n"))
	p.block("The agent says", t.Summary)
}

func (p *printer) files(stat diffs.Stat, err error) {
	const most = 30
	switch {
	case err != nil:
		p.line("\nIts files cannot be listed: %s", text.Line(err.Error(), 300))
	case len(stat) > most:
		p.line("\n%s\n  %s", strong("Files"), filesOf(stat))
	case len(stat) > 0:
		p.line("\n%s", strong("Files"))
		p.stat(stat)
	}
}

// earlierResults lists each time that the task was done, unless that is just its present result.
func (p *printer) earlierResults(t *record.Task) {
	if len(t.Results) == 1 && t.Status == task.Done {
		return
	}
	var lines []string
	for _, r := range t.Results {
		commits := "no commit"
		if r.Commits > 0 {
			commits = fmt.Sprintf("%s (%s..%s)", text.Count(r.Commits, "commit"), r.Base.Short(), r.Head.Short())
		}
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("attempt %d, %s: %s", r.Attempt, commits, text.Line(r.Summary, 120)), ": "))
	}
	p.block("Results", strings.Join(lines, "\n"))
}

// earlier lists the attempts before the one that is shown in full.
func (p *printer) earlier(history []store.Past) {
	var lines []string
	for _, past := range history {
		line := fmt.Sprintf("%d, in run %d: %s", past.Attempt, past.Run, cmp.Or(string(past.Reason), "ended"))
		if past.Head != past.Base {
			line += fmt.Sprintf("; commits %s..%s", past.Base.Short(), past.Head.Short())
		}
		if r := past.Review; r != nil {
			line += strings.TrimSuffix("; "+r.Label()+": "+text.Line(r.Summary, 200), ": ")
		}
		lines = append(lines, line)
	}
	p.block("Earlier attempts", strings.Join(lines, "\n"))
}
