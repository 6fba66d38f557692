package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app/tasks"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) taskCommand() *cobra.Command {
	return group("task", "Add, inspect and steer tasks",
		a.taskAddCommand(), a.taskImportCommand(), a.taskListCommand(), a.taskShowCommand(), a.taskEditCommand(),
		a.taskTellCommand(), a.taskStopCommand(), a.taskResetCommand(),
		a.onTask("skip", "Give a task up, or only its follow-up; tasks that depend on it can run",
			func(ctx context.Context, p *project.Project, id task.ID) error {
				t, err := p.Tasks.Skip(ctx, id)
				if err == nil && t.Status == task.Done {
					return show(a, t, func() { a.out.line("Task %d keeps its earlier result: %s", id, text.Safe(t.Notes[len(t.Notes)-1])) })
				}
				return a.changed("Skipped")(t, err)
			}),
		a.onTask("remove", "Delete a task; its commits and saved work stay", func(ctx context.Context, p *project.Project, id task.ID) error {
			return a.changed("Removed")(p.Tasks.Remove(ctx, id))
		}),
		a.taskLogCommand(), a.taskDiffCommand(), a.setAsideCommand(), a.taskDisownCommand(), a.taskDoneCommand(),
		a.provenanceCommand(), a.reproduceCommand(), a.reproductionsCommand(), a.replayCommand(),
		a.onTask("pr", "Push a task's commits as a branch, and open a pull request", func(ctx context.Context, p *project.Project, id task.ID) error {
			return a.proposed(p.PullRequests.Task(ctx, id))
		}),
	)
}

// onTask is a command whose one argument is a task's id.
func (a *invocation) onTask(name, short string, do func(context.Context, *project.Project, task.ID) error) *cobra.Command {
	return &cobra.Command{
		Use: name + " ID", Short: short, Args: cobra.ExactArgs(1),
		ValidArgsFunction: a.completing(taskChoices),
		RunE: a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
			id, err := task.ParseID(args[0])
			if err != nil {
				return err
			}
			return do(ctx, p, id)
		}),
	}
}

func taskChoices(ctx context.Context, p *project.Project) (choices []string, err error) {
	tasks, err := p.Tasks.List(ctx)
	for _, t := range tasks {
		choices = append(choices, t.ID.String()+"\t"+text.Line(t.Title, 60))
	}
	return choices, err
}

// changed reports the result of an operation on a task.
func (a *invocation) changed(verb string) func(*record.Task, error) error {
	return func(t *record.Task, err error) error {
		return showResult(a, t, err, func() { a.out.line("%s task %d: %s", verb, t.ID, text.Line(t.Title, 100)) })
	}
}

// taskID is a flag that names a task.
type taskID struct{ id *task.ID }

func (f taskID) Type() string { return "ID" }
func (f taskID) String() string {
	if *f.id == 0 {
		return ""
	}
	return f.id.String()
}

func (f taskID) Set(value string) (err error) {
	if *f.id, err = task.ParseID(value); err != nil {
		return errors.New("it is not a task id")
	}
	return nil
}

// editFlags adds the flags that describe a task, and returns what reads them.
func (a *invocation) editFlags(cmd *cobra.Command) func() (tasks.Edit, error) {
	flags := cmd.Flags()
	desc := flags.String("desc", "", "what to do, in detail")
	file := flags.String("desc-file", "", "read the description from `FILE`, or from stdin with -")
	priority := flags.Int("priority", record.DefaultPriority, "the lowest number runs first")
	depends := flags.StringArray("depends-on", nil, "`IDS` of tasks that must be done first, as in 1,2")
	check := flags.String("check", "", "a check command for this task alone; an empty one gives it the project's")
	model := flags.String("model", "", "a model for this task alone; an empty one gives it the project's")
	effort := flags.String("effort", "", "a reasoning effort for this task alone; an empty one gives it the project's")
	allowed := allowFlag(cmd)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("depends-on", a.completing(taskChoices)))
	return func() (edit tasks.Edit, err error) {
		switch {
		case flags.Changed("desc") && flags.Changed("desc-file"):
			return edit, fault.Usage.Errorf("give either --desc or --desc-file")
		case flags.Changed("desc-file"):
			if *desc, err = readText(cmd.InOrStdin(), *file); err != nil {
				return edit, fault.Usage.Errorf("--desc-file %s: %w", *file, err)
			}
			edit.Description = desc
		case flags.Changed("desc"):
			edit.Description = desc
		}
		if flags.Changed("check") {
			edit.Check = check
		}
		if flags.Changed("model") {
			edit.Model = model
		}
		if flags.Changed("effort") {
			edit.Effort = effort
		}
		if flags.Changed("allow") {
			edit.Allowed = allowed
		}
		if flags.Changed("priority") {
			edit.Priority = priority
		}
		if flags.Changed("depends-on") {
			ids, err := parseIDs(*depends)
			edit.DependsOn = &ids
			return edit, err
		}
		return edit, nil
	}
}

func readText(stdin io.Reader, name string) (_ string, err error) {
	if name != "-" {
		f, openErr := os.Open(name)
		if openErr != nil {
			return "", errors.Unwrap(openErr)
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		stdin = f
	}
	data, err := io.ReadAll(io.LimitReader(stdin, record.MaxText+1))
	if err != nil || len(data) > record.MaxText {
		return string(data), err // Validate names the limit.
	}
	return text.Decode(data)
}

func (a *invocation) taskAddCommand() *cobra.Command {
	cmd := command("add TITLE", "Add a task", oneText(cobra.ExactArgs(1)))
	read := a.editFlags(cmd)
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		edit, err := read()
		if err != nil {
			return err
		}
		edit.Title = &args[0]
		return a.changed("Added")(p.Tasks.Add(ctx, edit))
	})
	return cmd
}

func (a *invocation) taskEditCommand() *cobra.Command {
	var cmd *cobra.Command
	var read func() (tasks.Edit, error)
	var title string
	cmd = a.onTask("edit", "Change a task", func(ctx context.Context, p *project.Project, id task.ID) error {
		edit, err := read()
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("title") {
			edit.Title = &title
		}
		return a.changed("Changed")(p.Tasks.Edit(ctx, id, edit))
	})
	read = a.editFlags(cmd)
	cmd.Flags().StringVar(&title, "title", "", "a new title")
	return cmd
}

func (a *invocation) taskResetCommand() *cobra.Command {
	cmd := command("reset ID... | --failed", "Put tasks back in the queue; their work stays", cobra.ArbitraryArgs)
	cmd.ValidArgsFunction = a.completing(taskChoices)
	note := cmd.Flags().String("note", "", "tell the next attempt this; unlike belay task tell, it begins a new conversation")
	failed := cmd.Flags().Bool("failed", false, "reset every task that has failed")
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		ids, err := parseIDs(args)
		switch {
		case err != nil:
			return err
		case len(ids) == 0 && !*failed:
			return fault.Usage.Errorf("name the tasks to reset, or add --failed")
		case len(ids) == 1 && !*failed:
			return a.changed("Requeued")(p.Tasks.Reset(ctx, ids[0], *note))
		}
		tasks, err := p.Tasks.ResetAll(ctx, ids, *failed, *note)
		return showResult(a, tasks, err, func() {
			for _, t := range tasks {
				a.out.line("Requeued task %d: %s", t.ID, text.Line(t.Title, 100))
			}
			if len(tasks) == 0 {
				a.out.line("No task has failed.")
			}
		})
	})
	return cmd
}

// parseIDs reads task ids that have spaces or commas between them.
func parseIDs(args []string) ([]task.ID, error) {
	ids := []task.ID{}
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(args, " "), ",", " ")) {
		id, err := task.ParseID(word)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func (a *invocation) taskDisownCommand() *cobra.Command {
	return &cobra.Command{
		Use: "disown ID PATH...", Short: "Say that uncommitted changes are yours, and not the task's", Args: cobra.MinimumNArgs(1),
		Long: "Say that uncommitted changes are yours, so that the task need not commit them. No file is touched. " +
			"A path is a file or a directory, and starts at the project's directory.",
		RunE: a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
			id, err := task.ParseID(args[0])
			if err != nil {
				return err
			}
			d, err := p.Tasks.Disown(ctx, id, args[1:])
			return showResult(a, d, err, func() {
				a.out.line("Task %d is no longer blamed for %s. Go on with: %s", id, text.Names(d.Paths), strong(api.Command(d.Task.Next())))
			})
		}),
	}
}
