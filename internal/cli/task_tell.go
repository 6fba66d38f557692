package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/app/tasks"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/task"
)

func (a *invocation) taskTellCommand() *cobra.Command {
	cmd := command("tell ID [TEXT] [-]", "Send a task a message: steer it, answer it, or follow it up", func(cmd *cobra.Command, args []string) error {
		if len(args) > 3 || len(args) == 3 && args[2] != "-" {
			return fmt.Errorf("put the message in quotes, as in %q", strings.Join(args[1:], " "))
		}
		return cobra.MinimumNArgs(1)(cmd, args)
	})
	cmd.Long = "Send a task a message, of at most 1 MiB. Without TEXT it comes from stdin, and a - after TEXT adds stdin to that.\n\n" +
		"A pending task gets it with its prompt, and a running one at once. For a waiting task it is the answer.\n" +
		"For a done or failed one it begins a follow-up, in the same conversation and on top of the result."
	cmd.ValidArgsFunction = a.completing(taskChoices)
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		id, err := task.ParseID(args[0])
		if err != nil {
			return err
		}
		message, _, err := a.textOf(cmd, args[1:], "message")
		if err != nil {
			return err
		}
		told, err := p.Tasks.Tell(ctx, id, message)
		return showResult(a, told, err, func() { a.out.told(told) })
	})
	return cmd
}

func (p *printer) told(told tasks.Receipt) {
	what := map[tasks.Delivery]string{
		tasks.InPrompt: "Task %d gets that with its prompt.", tasks.AtOnce: "Task %d is being told.",
		tasks.AsAnswer: "Task %d has its answer.", tasks.AsFollowUp: "Task %d has a follow-up.",
	}[told.Delivery]
	next := "Go on with: " + strong("belay run")
	if told.Running {
		next = "Watch it with: " + strong(fmt.Sprintf("belay task log %d --follow", told.ID))
	}
	p.line(what+" %s", told.ID, next)
}

func (a *invocation) taskStopCommand() *cobra.Command {
	return a.onTask("stop", "Stop one task with its work saved, and let the run go on", func(ctx context.Context, p *project.Project, id task.ID) error {
		t, err := p.Tasks.Stop(ctx, id)
		return showResult(a, t, err, func() {
			if t.Status != task.Pending {
				a.out.line("Task %d ended before it could be stopped: it is %s.", id, outcome(t))
				return
			}
			a.out.line("Stopped task %d; nothing is lost. This run leaves it alone, and the next one goes on with it.", id)
			a.out.remedies(api.Ways(task.TellTask.For(id).To("have it go on now"), task.SkipTask.For(id).To("or give it up")))
		})
	})
}
