package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) replayCommand() *cobra.Command {
	var asked func() agent.Config
	cmd := a.onTask("replay", "Send a task's prompt to a model without tools, and compare only the words", func(ctx context.Context, p *project.Project, id task.ID) error {
		r, err := p.Reruns.Replay(ctx, id, asked())
		if err != nil {
			return err
		}
		return show(a, r, func() {
			a.out.line("%s %.0f%%", strong("Word overlap:"), 100*r.Overlap)
			a.out.line("%s", warn(r.Caveat))
			a.out.block("The original's answer", r.Original)
			a.out.block("The answer of "+text.Line(string(r.Provider)+" "+r.Model, 100), r.Answer)
		})
	})
	cmd.Example = "  belay task replay 3 --model claude-sonnet-5"
	asked = otherAgent(cmd, slices.DeleteFunc(agent.Reviewers(), func(name string) bool { return name == string(agent.Command) }))
	cobra.CheckErr(cmd.MarkFlagRequired("model"))
	return cmd
}
