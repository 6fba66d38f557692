package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/diffs"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) taskLogCommand() *cobra.Command {
	var follow bool
	cmd := a.onTask("log", "Print a task's transcripts", func(ctx context.Context, p *project.Project, id task.ID) error {
		if err := a.sayIfNeverRan(ctx, p, id); err != nil {
			return err
		}
		switch {
		case !a.json:
			return p.Output.WriteLog(ctx, a.out.raw, id, follow)
		case follow:
			return p.Output.WriteLog(ctx, logLines{json.NewEncoder(a.out.raw), id}, id, true)
		}
		var log strings.Builder
		err := p.Output.WriteLog(ctx, &log, id, false)
		return showResult(a, taskLog{id, log.String()}, err, nil)
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the run is through with the task; with --json, one object a line")
	return cmd
}

type taskLog struct {
	TaskID task.ID `json:"task_id"`
	Log    string  `json:"log"`
}

// logLines writes each part of a task's log as a line of JSON.
type logLines struct {
	*json.Encoder
	id task.ID
}

func (l logLines) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	return len(p), l.Encode(taskLog{l.id, string(p)})
}

func (a *invocation) taskDiffCommand() *cobra.Command {
	var stat *bool
	cmd := a.onTask("diff", "Print what a task committed, then what it left uncommitted", func(ctx context.Context, p *project.Project, id task.ID) error {
		if err := a.sayIfNeverRan(ctx, p, id); err != nil {
			return err
		}
		return a.showDiff(&shownDiff{TaskID: id}, *stat, func(w io.Writer) error { return p.Output.WriteDiff(ctx, w, id) })
	})
	stat = statFlag(cmd)
	return cmd
}

func (a *invocation) diffCommand() *cobra.Command {
	cmd := command("diff", "Print all that a run has changed", cobra.NoArgs)
	cmd.Long = "Print all that a run has changed: what its tasks have delivered, then the work of those that are unfinished.\n" +
		"Your own commits and edits are left out."
	asked := cmd.Flags().Int("run", 0, "show the run with this `ID`, and not the latest that has worked on a task")
	stat := statFlag(cmd)
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, _ []string) (err error) {
		run := task.RunID(*asked)
		if !cmd.Flags().Changed("run") {
			run, err = p.Output.LastWorked(ctx)
		} else if run < 1 {
			err = fault.Usage.Errorf("--run must be 1 or more")
		}
		if err != nil {
			return err
		}
		remarks, err := p.Output.Remarks(ctx, run)
		if err != nil {
			return err
		}
		for _, remark := range remarks {
			a.err.line("%s", remark)
		}
		return a.showDiff(&shownDiff{Run: run}, *stat, func(w io.Writer) error { return p.Output.WriteRunDiff(ctx, w, run) })
	})
	return cmd
}

func statFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("stat", false, "list the files, and how many lines of each have changed")
}

// shownDiff is the JSON of a task's diff or a run's. With --stat, Diff is the table of Files.
type shownDiff struct {
	TaskID task.ID    `json:"task_id,omitempty"`
	Run    task.RunID `json:"run,omitempty"`
	Diff   string     `json:"diff"`
	Files  diffs.Stat `json:"files,omitzero"`
}

func (a *invocation) showDiff(value *shownDiff, stat bool, write func(io.Writer) error) (err error) {
	if !stat {
		return showWithDiff(a, value, &value.Diff, func() {}, write)
	}
	if value.Files, err = diffs.Count(write); err != nil {
		return err
	}
	var table strings.Builder
	newPrinter(&table).stat(value.Files)
	value.Diff = table.String()
	return show(a, value, func() { a.out.stat(value.Files) })
}

// stat prints as git's --stat does.
func (p *printer) stat(stat diffs.Stat) {
	const widest = 40
	var added, removed, most, width int
	for _, file := range stat {
		added, removed = added+file.Added, removed+file.Removed
		most, width = max(most, file.Added+file.Removed), max(width, lipgloss.Width(text.Path(file.Path)))
	}
	// Any change gets at least one mark.
	bar := func(mark string, n int) string {
		return strings.Repeat(mark, int(math.Ceil(float64(n*min(most, widest))/float64(max(most, 1)))))
	}
	for _, file := range stat {
		name, lines := text.Path(file.Path), "Bin"
		if !file.Binary {
			lines = fmt.Sprintf("%*d %s%s", len(strconv.Itoa(most)), file.Added+file.Removed, good(bar("+", file.Added)), bad(bar("-", file.Removed)))
		}
		p.verbatim(" " + name + strings.Repeat(" ", width-lipgloss.Width(name)) + " | " + lines)
	}
	if len(stat) > 0 {
		p.line(" %s changed, %s(+), %s(-)", text.Count(len(stat), "file"), text.Count(added, "insertion"), text.Count(removed, "deletion"))
	}
}

// showWithDiff is show for a value with a diff, which JSON has in a field and people get last.
func showWithDiff[T any](a *invocation, value T, field *string, forPeople func(), write func(io.Writer) error) error {
	if !a.json {
		forPeople()
		return a.out.patch(write)
	}
	var diff strings.Builder
	err := write(&diff)
	*field = diff.String()
	return showResult(a, value, err, nil)
}
