package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/tasklist"
	"github.com/belay-run/belay/internal/text"
)

// readInput reads at most limit+1 bytes of the file called name, or of stdin
// for "-". It also returns what messages call the input.
func readInput(stdin io.Reader, name string, limit int64) (shown string, data []byte, err error) {
	shown = "stdin"
	if name != "-" {
		f, err := os.Open(name)
		if err != nil {
			return "", nil, fault.Usage.Errorf("%w", err)
		}
		defer func() { _ = f.Close() }() // It was only read.
		shown, stdin = name, f
	}
	if data, err = io.ReadAll(io.LimitReader(stdin, limit+1)); err != nil {
		return "", nil, fault.Usage.Errorf("%w", err)
	}
	return shown, data, nil
}

// imported is what belay task import prints. In a dry run, ids are positions in the list.
type imported struct {
	DryRun   bool         `json:"dry_run"`
	Tasks    []listedTask `json:"tasks"`
	Finished int          `json:"finished"`
	Passed   []int        `json:"passed_lines"`
}

type listedTask struct {
	ID          task.ID           `json:"id"`
	Title       string            `json:"title"`
	Description string            `json:"description"`
	Priority    int               `json:"priority"`
	DependsOn   []task.ID         `json:"depends_on"`
	Settings    map[string]string `json:"settings,omitempty"`
}

func (a *invocation) taskImportCommand() *cobra.Command {
	cmd := command("import FILE", "Add the tasks of a Markdown, YAML or JSON file", cobra.ExactArgs(1))
	cmd.Long = fmt.Sprintf("Add the tasks of a Markdown, YAML or JSON file, or of stdin with -. Ticked boxes and finished tasks\n"+
		"are left out. A bad file adds nothing. A file holds at most %d tasks and %d MiB.", tasklist.MaxTasks, tasklist.MaxFile>>20)
	cmd.Example = "  belay task import TODO.md --dry-run\n  belay -C ../other task list --json | belay task import -"
	dryRun := cmd.Flags().Bool("dry-run", false, "show the tasks, and add none")
	format := cmd.Flags().String("as", "", "read it in this `FORMAT`: list, headings, yaml or json")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("as", fixedChoices("list", "headings", "yaml", "json")))
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		name, data, err := readInput(cmd.InOrStdin(), args[0], tasklist.MaxFile)
		if err != nil {
			return err
		}
		list, err := tasklist.Read(name, data, tasklist.Format(strings.ToLower(*format)))
		if err != nil {
			return fmt.Errorf("nothing was imported: %w", err)
		}
		tasks := tasklist.Preview(list.Drafts)
		if !*dryRun {
			if tasks, err = p.Tasks.AddAll(ctx, list.Drafts); err != nil {
				return err
			}
		}
		result := imported{DryRun: *dryRun, Tasks: []listedTask{}, Finished: list.Finished, Passed: append([]int{}, list.Passed...)}
		for _, t := range tasks {
			result.Tasks = append(result.Tasks, listedTask{t.ID, t.Title, t.Description, t.Priority, t.DependsOn, t.Settings})
		}
		return show(a, result, func() { a.out.imported(result) })
	})
	return cmd
}

func (p *printer) imported(result imported) {
	verb, rows := "Added", [][]string{header("ID", "PRIORITY", "AFTER", "TITLE", "DESCRIPTION")}
	if result.DryRun {
		verb, rows[0][0] = "Would add", faint("#")
	}
	for _, t := range result.Tasks {
		rows = append(rows, []string{t.ID.String(), strconv.Itoa(t.Priority), task.Join(t.DependsOn, ","), text.Line(t.Title, 70),
			text.Line(t.Description, 40)})
	}
	if len(result.Tasks) > 0 {
		p.table("", withoutEmpty(2, withoutEmpty(4, rows)))
	}
	// A check is a command that belay will run, so it is shown whole.
	for _, t := range result.Tasks {
		for _, name := range slices.Sorted(maps.Keys(t.Settings)) {
			p.line("Task %d has its own %s: %s", t.ID, name, text.Line(t.Settings[name], record.MaxText))
		}
	}
	p.line("%s %s.", verb, text.Count(len(result.Tasks), "task"))
	if result.Finished > 0 {
		p.line("Left out %s.", text.Count(result.Finished, "finished task"))
	}
	if n := len(result.Passed); n > 0 {
		lines := make([]string, n)
		for i, number := range result.Passed {
			lines[i] = "line " + strconv.Itoa(number)
		}
		p.line("%s", warn(fmt.Sprintf("Left out %s with no box, or under a ticked one: %s.", text.Count(n, "item"), text.Paths(lines, n))))
	}
}
