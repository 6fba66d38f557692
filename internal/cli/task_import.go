package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/app/tasks"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/tasklist"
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

// imported is what belay task import prints. In a dry run, the ids of Tasks are positions in the list.
type imported struct {
	DryRun      bool              `json:"dry_run"`
	Tasks       []listedTask      `json:"tasks"`
	Finished    int               `json:"finished"`
	Passed      []int             `json:"passed_lines"`
	Known       []task.ID         `json:"already_imported"`
	UnknownKeys []string          `json:"unknown_keys"`
	Remarks     []tasklist.Remark `json:"remarks"`
}

type listedTask struct {
	ID          task.ID           `json:"id"`
	Title       string            `json:"title"`
	Description string            `json:"description"`
	Priority    int               `json:"priority"`
	DependsOn   []task.ID         `json:"depends_on"`
	Settings    map[string]string `json:"settings,omitempty"`
	// Earlier has the project's tasks that it would depend on. Only a dry run keeps them apart from DependsOn.
	Earlier []task.ID `json:"depends_on_earlier,omitempty"`
}

func (a *invocation) taskImportCommand() *cobra.Command {
	cmd := command("import FILE", "Add the tasks of a Markdown, YAML or JSON file", cobra.ExactArgs(1))
	cmd.Long = fmt.Sprintf("Add the tasks of a Markdown, YAML or JSON file, or of stdin with -. It also reads the files of Spec Kit,\n"+
		"Kiro, OpenSpec, Task Master, Ralph, beads and Backlog.md, and the JSON of gh issue list.\n\n"+
		"Ticked boxes, finished tasks and tasks that were imported before are left out. A bad file adds nothing.\n"+
		"A file holds at most %d tasks and %d MiB.", tasklist.MaxTasks, tasklist.MaxFile>>20)
	dryRun := cmd.Flags().Bool("dry-run", false, "show the tasks, and add none")
	again := cmd.Flags().Bool("again", false, "also add the tasks that were imported before")
	format := cmd.Flags().String("as", "", "read it in this `FORMAT`: list, headings, yaml or json")
	tag := cmd.Flags().String("tag", "", "read this `TAG` of a Task Master file, in place of master")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("as", fixedChoices("list", "headings", "yaml", "json")))
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		name, data, err := readInput(cmd.InOrStdin(), args[0], tasklist.MaxFile)
		if err != nil {
			return err
		}
		file, err := tasklist.Read(name, data, tasklist.Options{Format: tasklist.Format(strings.ToLower(*format)), Tag: *tag})
		if err != nil {
			return fmt.Errorf("nothing was imported: %w", err)
		}
		request := tasks.Import{File: file, Again: *again, DryRun: *dryRun}
		if args[0] != "-" {
			request.Path = args[0]
		}
		outcome, err := p.Tasks.Import(ctx, request)
		if err != nil {
			return fmt.Errorf("nothing was imported: %w", err)
		}
		result := newImported(outcome, *dryRun)
		return show(a, result, func() { a.out.imported(result) })
	})
	return cmd
}

// newImported gives every list a value, so that JSON shows [] and not null.
func newImported(outcome tasks.Imported, dryRun bool) imported {
	result := imported{
		DryRun:      dryRun,
		Tasks:       []listedTask{},
		Finished:    outcome.Finished,
		Passed:      append([]int{}, outcome.Passed...),
		Known:       append([]task.ID{}, outcome.Known...),
		UnknownKeys: append([]string{}, outcome.UnknownKeys...),
		Remarks:     append([]tasklist.Remark{}, outcome.Remarks...),
	}
	for i, t := range outcome.Tasks {
		listed := listedTask{ID: t.ID, Title: t.Title, Description: t.Description, Priority: t.Priority, DependsOn: t.DependsOn, Settings: t.Settings}
		if dryRun {
			listed.Earlier = outcome.Drafts[i].After
		}
		result.Tasks = append(result.Tasks, listed)
	}
	return result
}
