package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

const forceUsage = "give up files that no snapshot can hold; this is recorded"

func (a *invocation) decisionCommand() *cobra.Command {
	open := a.completing(func(ctx context.Context, p *project.Project) (choices []string, err error) {
		decisions, err := p.Saved.Decisions(ctx)
		for _, d := range decisions {
			choices = append(choices, fmt.Sprintf("%d\t%s", d.ID, text.Line(d.Question, 60)))
		}
		return choices, err
	})
	return group("decision", "Answer questions about saved work",
		&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the open decisions", Args: cobra.NoArgs, RunE: a.inProject(a.listDecisions)},
		&cobra.Command{Use: "show ID", Short: "Show a decision and its diff", Args: cobra.ExactArgs(1), ValidArgsFunction: open,
			RunE: a.inProject(a.showDecision)},
		a.resolveCommand(open),
	)
}

func (a *invocation) listDecisions(ctx context.Context, p *project.Project, _ []string) error {
	decisions, err := p.Saved.Decisions(ctx)
	return showResult(a, decisions, err, func() {
		rows := [][]string{header("ID", "TASK", "QUESTION")}
		for _, d := range decisions {
			rows = append(rows, []string{strconv.Itoa(int(d.ID)), d.TaskID.String(), text.Line(d.Question, 300)})
		}
		a.list(rows, "No decision is open.")
	})
}

func (a *invocation) showDecision(ctx context.Context, p *project.Project, args []string) error {
	id, err := task.ParseDecisionID(args[0])
	if err != nil {
		return err
	}
	d, err := p.Saved.Decision(ctx, id)
	if err != nil {
		return err
	}
	value := &struct {
		*record.Decision
		Paths        []text.Raw `json:"paths"`
		Unattributed []text.Raw `json:"unsure"`
		Losses       []string   `json:"losses,omitempty"`
		Diff         string     `json:"diff"`
	}{Decision: d, Losses: d.Losses, Paths: append([]text.Raw{}, d.Paths...), Unattributed: append([]text.Raw{}, d.Unattributed...)}
	return showWithDiff(a, value, &value.Diff, func() {
		a.out.line("%s %s", strong(fmt.Sprintf("Decision %d (task %d):", d.ID, d.TaskID)), text.Safe(d.Question))
		for _, path := range d.Paths {
			mark := ""
			if slices.Contains(d.Unattributed, path) {
				mark = warn("  (changed while no run was watching: it may be yours)")
			}
			a.out.line("  %s%s", text.Path(string(path)), mark)
		}
		// The question names the first few.
		for _, loss := range slices.DeleteFunc(slices.Clone(d.Losses), func(loss string) bool { return strings.Contains(d.Question, loss) }) {
			a.out.line("  %s", text.Safe(loss))
		}
		if d.Kind == task.Destroyed {
			a.out.line("Whatever you answer, belay undo can take it back while belay history lists the run.")
		} else if d.Ref != "" {
			a.out.line("Saved at %s, whatever you answer.", d.Ref)
		} else {
			a.out.line("%s", warn("The work could not be saved: it is only in the tree, and no answer clears it until it can be."))
		}
		if d.Answer == "" {
			a.out.remedies(api.Ways(d.Remedies()[1:]...))
		} else {
			a.out.line("Answered: %s", d.Answer)
		}
		a.out.line("")
	}, func(w io.Writer) error { return p.Saved.WriteDecisionDiff(ctx, w, d) })
}

func (a *invocation) resolveCommand(open cobra.CompletionFunc) *cobra.Command {
	var force bool
	cmd := command("resolve ID recover|discard|retry", "Answer a decision", cobra.ExactArgs(2))
	cmd.Long = "Answer a decision. The recovery ref outlives all three answers.\n\n" +
		"  recover  the work stays, and the next attempt finishes it; what you have lost is put back\n" +
		"  retry    the task's uncommitted changes are cleared, and it runs again\n" +
		"  discard  they are cleared, and the task stays as it is"
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 1 {
			return fixedChoices("recover", "retry", "discard")(cmd, args, word)
		}
		return open(cmd, args, word)
	}
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		id, err := task.ParseDecisionID(args[0])
		if err != nil {
			return err
		}
		answer, err := task.ParseAnswer(args[1])
		if err != nil {
			return err
		}
		return a.done(p.Saved.Resolve(ctx, id, answer, force))
	})
	cmd.Flags().BoolVar(&force, "force", false, forceUsage)
	return cmd
}

func (a *invocation) setAsideCommand() *cobra.Command {
	var force bool
	cmd := a.onTask("set-aside", "Move an unfinished task's commits and changes to a branch",
		func(ctx context.Context, p *project.Project, id task.ID) error {
			return a.done(p.Saved.SetAside(ctx, id, force))
		})
	cmd.Flags().BoolVar(&force, "force", false, forceUsage)
	return cmd
}

func (a *invocation) done(result decision.Done, err error) error {
	done, err := api.DoneOf(result, err)
	return showResult(a, done, err, func() {
		a.out.line("%s", text.Safe(done.Message))
		if done.GivenUp != "" {
			a.out.line("%s %s", bad("Given up, unsaved:"), text.Safe(done.GivenUp))
		}
		var ways []api.Way
		if done.Saved != "" {
			ways = append(ways, api.Way{To: "saved", Command: "belay salvage show " + string(done.Saved)})
		}
		if done.Trash != "" {
			ways = append(ways, api.Way{To: "what no snapshot holds, kept for 30 days", Command: done.Trash})
		}
		if done.Next != "" {
			ways = append(ways, api.Way{To: "next", Command: done.Next})
		}
		a.out.remedies(ways)
	})
}
