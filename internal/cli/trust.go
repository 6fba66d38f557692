package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/app/setup"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) trustCommand() *cobra.Command {
	cmd := command("trust [COMMIT]", "Read and allow the commands in the team's belay.yaml", cobra.MaximumNArgs(1))
	cmd.Long = "Show what the committed belay.yaml would run or open up, and allow it in this clone. On a terminal it asks first.\n" +
		"A later change to one of those settings has to be trusted again."
	dryRun := cmd.Flags().Bool("dry-run", false, "show the settings, and allow none")
	forget := cmd.Flags().Bool("forget", false, "take back all that you have trusted in this clone")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "forget")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *forget {
			err := setup.ForgetTrust(cmd.Context(), a.dir)
			return showResult(a, setup.Trusting{Values: []config.Value{}}, err, func() { a.out.line("Nothing is trusted here any more.") })
		}
		asked, err := setup.AskTrust(cmd.Context(), a.dir, strings.Join(args, ""))
		if err != nil {
			return err
		}
		if err := show(a, asked, func() { a.out.untrusted(asked.Values) }); err != nil || *dryRun || len(asked.Values) == 0 {
			return err
		}
		if a.canAsk() && !a.confirm(cmd.Context(), bufio.NewReader(cmd.InOrStdin()), "Trust this?", false) {
			return fault.Refused.Errorf("nothing was trusted")
		}
		if err := asked.Grant(); err != nil {
			return err
		}
		a.err.line("Trusted %s.", text.Count(len(asked.Values), "setting"))
		return nil
	}
	return cmd
}

func (p *printer) untrusted(values []config.Value) {
	if len(values) == 0 {
		p.line("All of %s counts already.", config.TeamFileName)
	}
	for _, value := range values {
		caution := cmp.Or(value.Key.Caution(), "this is looser than what holds without it")
		p.verbatim(fmt.Sprintf("%s\n  %s", warn(string(value.Key)+": "+caution), strings.ReplaceAll(text.Safe(strings.TrimSpace(value.Value)), "\n", "\n  ")))
	}
}
