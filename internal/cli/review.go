package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) reviewCommand() *cobra.Command {
	return group("review", "Have a second model approve each task before it is published", a.gateCommand(),
		a.reviewAddCommand(), a.reviewRemoveCommand(), a.retryCommand(), a.approveCommand())
}

func (a *invocation) reviewAddCommand() *cobra.Command {
	cmd := command("add NAME", "Add a reviewer who must approve too, and turn the gate on", cobra.ExactArgs(1))
	var r config.Reviewer
	flags := cmd.Flags()
	flags.StringVar((*string)(&r.Provider), "provider", "", "the reviewer: "+strings.Join(agent.Reviewers(), ", ")+"; else the project's agent")
	flags.StringVar(&r.Model, "model", "", "the reviewer's model")
	flags.StringVar(&r.Effort, "effort", "", "the reviewer's reasoning effort, for claudecode and codex")
	flags.StringVar(&r.Command, "command", "", "a shell command to use as the reviewer")
	flags.StringVar(&r.Instructions, "instructions", "", "its own criteria, besides those of the gate")
	flags.StringArrayVar((*[]string)(&r.Paths), "paths", nil, "ask it only about changes that touch these `GLOBS`, with commas between them")
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		r.Name = args[0]
		return a.showGate(p.Settings.AddReviewer(ctx, r))
	})
	return cmd
}

func (a *invocation) reviewRemoveCommand() *cobra.Command {
	cmd := command("remove NAME", "Remove a reviewer that was added", cobra.ExactArgs(1))
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		return a.showGate(p.Settings.RemoveReviewer(ctx, args[0]))
	})
	return cmd
}

func (a *invocation) showGate(settings *config.Config, err error) error {
	if err != nil {
		return err
	}
	a.err.warnOfReviewer(settings)
	return show(a, struct {
		config.Review
		Reviewer agent.Config `json:"reviewer"`
	}{settings.Review, settings.Reviewer()}, func() { a.out.gate(settings) })
}

func (a *invocation) gateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gate",
		Short: "Show or set up the review gate",
		Long: "Show or set up the review gate. While it is on, an agent's pushes wait until a reviewer has approved\n" +
			"those exact commits. A run that is going picks a change up at its next task.",
		Args: cobra.NoArgs,
	}
	var enable, disable bool
	cmd.Flags().BoolVar(&enable, "enable", false, "turn the gate on")
	cmd.Flags().BoolVar(&disable, "disable", false, "turn the gate off, and keep its other settings")
	cmd.MarkFlagsMutuallyExclusive("enable", "disable")
	flags := settingFlags{cmd: cmd}
	flags.add("provider", config.ReviewProvider, "the reviewer: "+strings.Join(agent.Reviewers(), ", ")+`, or "" for the project's agent`,
		agent.Reviewers()...)
	flags.add("model", config.ReviewModel, "the reviewer's model")
	flags.add("effort", config.ReviewEffort, "the reviewer's reasoning effort, for claudecode and codex", "low", "medium", "high")
	flags.add("command", config.ReviewCommand, "a shell command to use as the reviewer")
	flags.add("mode", config.ReviewMode, "when changes are requested: fix (the default), block or advisory", "fix", "block", "advisory")
	flags.add("max-fix-rounds", config.ReviewFixRounds, "send a task back at most `N` times: 1 to 5, or 0 for 2")
	flags.add("instructions", config.ReviewInstructions, "your own criteria, for every review")
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
		values := flags.given()
		if enable || disable {
			values[config.ReviewEnabled] = strconv.FormatBool(enable)
		}
		return a.showGate(p.Settings.ConfigureGate(ctx, values))
	})
	return cmd
}

func (p *printer) gate(c *config.Config) {
	state := good("on")
	if !c.Review.Enabled {
		state = off("Review", "off", "belay review gate --enable").String()
	}
	mode := map[task.Mode]string{
		task.Fix:      "fix: the agent gets the findings, for at most " + text.Count(c.Review.FixRounds(), "round"),
		task.Block:    "block: a rejected task fails at once",
		task.Advisory: "advisory: the review is recorded, and the work is published anyway",
	}[c.Review.Mode]
	rows := [][]string{{"Review gate:", state}}
	for _, by := range c.Review.Everyone() {
		rows = append(rows, []string{"Reviewer:", describeReviewer(c, by)})
	}
	p.fields("", append(rows, [][]string{{"Effort:", c.Review.Effort}, {"Mode:", mode}, {"Criteria:", text.Line(c.Review.Instructions, 200)}}...))
}

func describeReviewer(c *config.Config, by config.Reviewer) string {
	about := agentName(c.AgentOf(by))
	if by.Name != "" {
		about = by.Name + ": " + about
	} else if len(c.Review.Reviewers) > 0 && by.Provider == "" && by.Model == "" && by.Command == "" {
		about += ", for what the others' paths leave out"
	}
	if by.Paths != nil {
		about += ", for " + text.Line(by.Paths.String(), 200)
	}
	if by.Instructions != "" {
		about += faint("; " + text.Line(by.Instructions, 100))
	}
	return about
}

const nameReviewer = "belay review gate --provider P (or --command CMD)"

func (p *printer) warnOfReviewer(c *config.Config) {
	if c.CoderCommandReviews() {
		p.warnings("the agent's own command will review its work, and is given each review as a prompt; name another reviewer with: " + nameReviewer)
	} else if c.Review.Enabled && c.AgentOf(c.Review.Everyone()[0]).Provider == "" {
		p.warnings("the project has no agent, so each task's own agent will review its work; name another reviewer with: " + nameReviewer)
	}
}

// reviewed marks a task in a list.
func reviewed(r *gate.Review) string {
	switch {
	case r == nil:
		return ""
	case r.Verdict.Approves():
		return good(r.Label())
	case r.Mode == task.Advisory:
		return warn("not approved")
	}
	return bad(r.Label())
}

func (p *printer) review(r *gate.Review) {
	if r == nil {
		return
	}
	p.line("\n%s", strong("Review gate"))
	rows := [][]string{
		{"Verdict:", r.Label()}, {"Reviewer:", strings.TrimSpace(r.Who() + " " + text.Line(r.Model, 100))},
		{"Rounds:", strconv.Itoa(r.Rounds)}, {"Summary:", text.Line(r.Summary, 2000)},
	}
	for _, vote := range r.Reviewers {
		rows = append(rows, []string{"Vote:", fmt.Sprintf("%s (%s): %s", vote.Name, vote.Provider, vote.Verdict)})
	}
	if o := r.Overrule; o != nil {
		rows = append(rows, []string{"Overruled:", text.Line(fmt.Sprintf("%s, by %s: %s", o.Of, o.By, o.Reason), 2000)})
	}
	for _, finding := range r.Findings {
		rows = append(rows, []string{"Finding:", text.Line(finding.String(), 2000)})
	}
	for _, push := range r.Pushes {
		rows = append(rows, []string{"Push:", text.Line(strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", push, push.Status, push.Reason), ": "), 2000)})
	}
	p.fields("  ", rows)
}
