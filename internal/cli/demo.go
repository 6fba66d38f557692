package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/demo"
	"github.com/belay-run/belay/internal/fault"
)

func (a *invocation) demoCommand() *cobra.Command {
	var keep, ui bool
	var how serving
	cmd := command("demo", "Watch belay keep its promises, with no key and no network", cobra.NoArgs)
	cmd.Long = "Make a scratch repository and remote, and run the real engine on them with a scripted agent."
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("addr") && !ui {
			return fault.Usage.Errorf("--addr is where --ui listens; add --ui")
		} else if host, _, err := net.SplitHostPort(how.addr); err != nil || !isLoopback(host) {
			return fault.Usage.Errorf("--addr takes a HOST:PORT of the loopback, as in 127.0.0.1:7380; to serve beyond it, use --keep and then belay ui")
		}
		stage, err := demo.New(cmd.Context())
		if err != nil {
			return err
		}
		if err = a.play(cmd.Context(), stage); err == nil && ui {
			a.out.line("")
			err = a.serve(cmd, how, []string{stage.Dir})
		}
		if keep {
			a.out.line("\nThe project is in %s", stage.Dir)
			return err
		}
		return errors.Join(err, stage.Remove())
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the scratch project to look around in")
	cmd.Flags().BoolVar(&ui, "ui", false, "after the demo, serve the scratch project's dashboard, until Ctrl-C")
	cmd.Flags().StringVar(&how.addr, "addr", "127.0.0.1:0", "with --ui, listen on `HOST:PORT`; port 0 takes a free one")
	return cmd
}

func (a *invocation) play(ctx context.Context, stage *demo.Stage) error {
	for _, step := range demo.Steps() {
		if step.Say != "" {
			a.out.line("\n%s", strong("# "+step.Say))
		}
		words := make([]string, len(step.Argv))
		for i, word := range step.Argv {
			words[i] = word
			if strings.Contains(word, " ") {
				words[i] = `"` + word + `"`
			}
		}
		a.out.line("%s %s", faint("$"), strings.Join(words, " "))
		var code int
		var err error
		if step.Argv[0] == "belay" {
			code = execute(ctx, append([]string{"-C", stage.Dir}, step.Argv[1:]...), a.out.raw, a.out.raw)
		} else {
			code, err = stage.Exec(ctx, step.Argv, a.out.raw)
		}
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		if code != step.Exit {
			return fmt.Errorf("the demo expected exit status %d from that step, and got %d", step.Exit, code)
		}
	}
	a.out.line("\n%s belay init, belay task add \"TITLE\", belay run", strong("# Now in a repository of yours:"))
	return nil
}
