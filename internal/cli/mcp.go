package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/mcp"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/version"
)

func (a *invocation) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "mcp", Short: "Serve the project to an MCP client, over stdio", Args: cobra.NoArgs,
		RunE: a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
			return mcp.Serve(ctx, p, version.Current().Version)
		}),
	}
}
