package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (p *printer) summary(s *api.Summary) {
	if len(s.Tasks) == 1 && p.results && s.Tasks[0].Question == "" {
		p.block("The agent says", task.WithoutSignal(s.Tasks[0].Result))
	}
	if len(s.Tasks) == 0 && s.Pause == nil {
		p.line(`Nothing to run. Add a task with: belay task add "TITLE"`)
	} else if len(s.Tasks) > 0 {
		p.line("")
		p.foldedTable(summaryRows(s.Tasks))
	}
	for _, t := range s.Tasks {
		if t.Question != "" {
			p.line("\n%s", warn(fmt.Sprintf("Task %d asks:", t.ID)))
			p.quote(t.Question)
		}
		if len(t.Flags) > 0 {
			p.line("\nFlags on task %d:", t.ID)
			p.flags(t.Flags)
		}
	}
	if s.USD != nil {
		p.line("Cost: %s", dollars(s.USD))
	}
	if s.PullRequest != nil {
		p.pullRequest(*s.PullRequest)
	}
	if s.Branch != "" {
		p.line("\nYou are on %s, which has a task's unfinished work; what you commit here becomes part of that task.", strong(text.Safe(s.Branch)))
	}
	p.needsYou(s.Pause, s.Decisions)
	if s.Interrupted || s.Stopped && slices.ContainsFunc(s.Tasks, func(row api.Row) bool { return row.Status == task.Pending }) {
		p.line("\nStopped; nothing is lost. Go on with: %s", strong("belay run"))
	}
}

func summaryRows(tasks []api.Row) [][]string {
	rows := [][]string{header("ID", "TASK", "OUTCOME", "REVIEW", "COMMITS", "ON REMOTE", "LEFT", "NEXT")}
	orDash := func(s string) string { return cmp.Or(s, faint("-")) }
	for _, t := range tasks {
		remote, commits := "", strconv.Itoa(t.Commits)
		switch {
		case t.Unchecked:
			commits = "not checked"
		case t.Commits == 0:
		case t.Pushed == t.Commits:
			remote = "yes"
		case t.Pushed == 0:
			remote = "no"
		default:
			remote = fmt.Sprintf("%d of %d", t.Pushed, t.Commits)
		}
		rows = append(rows, []string{
			t.ID.String(), text.Line(t.Title, 36), byStatus(t.Status, t.Reason, t.Outcome), t.Review, commits,
			orDash(remote), orDash(text.Line(t.Left, 70)), orDash(t.Next),
		})
	}
	return withoutEmpty(3, rows)
}
