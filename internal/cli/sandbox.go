package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/sandbox/image"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) sandboxCommand() *cobra.Command {
	var recipe image.Recipe
	var provider string
	cmd := command("image", "Build a container image with git, the agent and a Linux belay", cobra.NoArgs)
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
		recipe.Provider = agent.Provider(strings.ToLower(provider))
		built, err := p.Settings.BuildImage(ctx, recipe, a.err.raw)
		return showResult(a, built, err, func() {
			a.out.line("Built %s. To use just this build, add to %s:\n  %s", text.Safe(built.Tag), policy.File, strong("image: "+text.Safe(built.ID)))
			a.out.line("Then: %s", strong("belay run --executor container"))
		})
	})
	flags := cmd.Flags()
	flags.StringVar(&recipe.From, "from", image.DefaultFrom, "start from this `IMAGE`, which should have your toolchain")
	flags.StringVar(&recipe.Tag, "tag", "", "the image's name; else localhost/belay-PROVIDER:latest")
	flags.StringVar(&provider, "provider", "", "install this agent, and not the project's: "+strings.Join(agent.Names(), ", "))
	flags.StringVar(&recipe.AgentVersion, "agent-version", "", "install this `VERSION` of the agent")
	flags.StringVar(&recipe.Binary, "binary", "", "a static Linux belay at `PATH`; else the running one")
	return group("sandbox", "Prepare isolation for tasks and reproductions", cmd)
}
