package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/app/setup"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/text"
)

// settingFlags are flags that each stand for a setting.
type settingFlags struct {
	cmd   *cobra.Command
	names map[string]config.Name
}

func (f *settingFlags) add(flag string, name config.Name, usage string, choices ...string) {
	if f.names == nil {
		f.names = map[string]config.Name{}
	}
	f.names[flag] = name
	f.cmd.Flags().String(flag, "", usage)
	cobra.CheckErr(f.cmd.RegisterFlagCompletionFunc(flag, fixedChoices(choices...)))
}

// addAgent adds the flags that choose an agent.
func (f *settingFlags) addAgent() {
	f.add("provider", config.Provider, "the agent: "+strings.Join(agent.Names(), ", "), agent.Names()...)
	f.add("model", config.Model, "the agent's model")
	f.add("effort", config.Effort, "the agent's reasoning effort, such as low, medium or high", "low", "medium", "high")
}

// given returns the values of the flags that were given.
func (f *settingFlags) given() map[config.Name]string {
	values := map[config.Name]string{}
	for flag, name := range f.names {
		if f.cmd.Flags().Changed(flag) {
			values[name] = f.cmd.Flags().Lookup(flag).Value.String()
		}
	}
	return values
}

func (a *invocation) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init [GOAL]",
		Short: "Make this directory a belay project",
		Long: "Make this directory a belay project, with an installed agent unless one is named.\n" +
			"It creates .belay/ and excludes that from git; no tracked file changes. Run it again to change the settings.\n" +
			"It looks for the project's tests and for a second agent to review. On a terminal it offers them, and otherwise it prints the commands.",
		Args: oneText(cobra.ArbitraryArgs),
	}
	flags := settingFlags{cmd: cmd}
	flags.addAgent()
	flags.add("command", config.Command, "a shell command to use as the agent; with --provider acp, one that starts the agent's server")
	flags.add("instructions", config.Instructions, "rules to add to every prompt")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		values := flags.given()
		if len(args) > 0 {
			values[config.Goal] = args[0]
		}
		changes, err := config.Parse(values)
		if err != nil {
			return err
		}
		started, err := setup.Init(cmd.Context(), a.dir, a.by(), changes)
		if err != nil {
			return err
		}
		if started, err = a.offer(cmd, started); err != nil {
			return err
		}
		return show(a, struct {
			Root     string         `json:"root"`
			Provider agent.Provider `json:"provider"`
			Offers   setup.Offers   `json:"offers"`
		}{started.Root, started.Settings.Provider, started.Offers}, func() { a.out.started(started) })
	}
	return cmd
}

func (p *printer) started(s setup.Started) {
	verb := "Started a"
	if s.Existed {
		verb = "Updated the"
	}
	p.line("%s belay project in %s", verb, text.Path(s.Root))
	choice := agentName(s.Settings.Coder())
	if s.Picked {
		choice += faint(", found on PATH")
	} else if s.Adopted {
		choice += faint(", as in the last belay do")
	}
	for _, other := range s.Others {
		choice += faint("; also installed: belay init --provider " + string(other))
	}
	p.table("  ", append([][]string{{"Agent:", choice}}, promiseRows(promises(s.Settings, s.Repository, s.Fence))...))
	if !s.Repository {
		p.line("%s this is not a git repository, so nothing is checked; make it one with: git init", warn("warning:"))
	}
	if err := s.Settings.Team.Ready(); err != nil {
		p.warnings(err.Error())
	}
	p.offers(s.Offers)
	if s.Setup != "" {
		p.line("For worktrees (belay run -j N), install its dependencies in each: %s", strong("belay config set workspace.setup '"+s.Setup+"'"))
	}
	p.line("Agents run on this machine with your rights. Next: %s", strong(`belay task add "TITLE"`))
}

func agentName(c agent.Config) string {
	return cmp.Or(c.Name(), "none; choose one with: belay init")
}
