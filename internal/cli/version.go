package cli

import (
	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/version"
)

func (a *invocation) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show which build of belay this is", Args: cobra.NoArgs,
		Long: "Show which build of belay this is. With --json, the keys are version, commit, modified, go and platform.",
		RunE: func(*cobra.Command, []string) error {
			build := version.Current()
			return show(a, build, func() {
				a.out.line("belay %s, built with %s for %s", build.Version, build.Go, build.Platform)
				if build.Modified {
					a.out.line("commit %s, with uncommitted changes", build.Commit)
				} else if build.Commit != "" {
					a.out.line("commit %s", build.Commit)
				}
			})
		},
	}
}
