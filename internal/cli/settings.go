package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/app/settings"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/text"
)

// configure saves values, if there are any, and returns the settings then in force.
func configure(ctx context.Context, p *project.Project, values map[config.Name]string) (*config.Config, error) {
	if len(values) == 0 {
		return p.Config(ctx)
	}
	changes, err := config.Parse(values)
	if err != nil {
		return nil, err
	}
	return p.Settings.Configure(ctx, changes)
}

func (a *invocation) configCommand() *cobra.Command {
	var keys []string
	for _, key := range config.Keys() {
		keys = append(keys, string(key.Name)+"\t"+key.Help)
	}
	firstIsKey := func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return keys, cobra.ShellCompDirectiveNoFileComp
	}
	getOrSet := a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		key, err := config.Find(config.Name(args[0]))
		if err != nil {
			return err
		}
		values := map[config.Name]string{}
		if len(args) > 1 {
			values[key.Name] = args[1]
		}
		settings, err := configure(ctx, p, values)
		if err != nil {
			return err
		}
		if len(args) > 1 && key.Name == config.ReviewEnabled {
			a.err.warnOfReviewer(settings)
		}
		value := settings.Get(key.Name)
		return show(a, value, func() {
			if len(args) > 1 {
				a.out.line("%s = %s", value.Key, text.Safe(value.Value))
			} else {
				a.out.line("%s", text.Safe(value.Value))
			}
		})
	})
	return group("config", "Show and change settings",
		&cobra.Command{
			Use: "show", Short: "Show every setting, and where its value comes from", Args: cobra.NoArgs,
			RunE: a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
				settings, err := p.Config(ctx)
				if err != nil {
					return err
				}
				rows := [][]string{header("KEY", "VALUE", "FROM")}
				for _, value := range settings.Values() {
					from := faint(string(value.Source))
					if settings.Team.Withholds(value.Key) {
						from += warn(", until you trust " + config.TeamFileName)
					} else if value.Source.IsProjects() && slices.Contains(settings.Team.Names, value.Key) {
						from += warn(", over " + config.TeamFileName)
					}
					rows = append(rows, []string{string(value.Key), text.Line(value.Value, 60), from})
				}
				if err := settings.Team.Ready(); err != nil {
					a.err.warnings(err.Error())
				}
				return show(a, settings.Values(), func() { a.out.table("", rows) })
			}),
		},
		&cobra.Command{Use: "get KEY", Short: "Print one setting", Args: cobra.ExactArgs(1), ValidArgsFunction: firstIsKey, RunE: getOrSet},
		&cobra.Command{
			Use: "set KEY VALUE", Short: "Change one setting; an empty value unsets it", Args: cobra.ExactArgs(2),
			ValidArgsFunction: firstIsKey, RunE: getOrSet,
		},
		a.configExportCommand(), a.configImportCommand(),
	)
}

func (a *invocation) requireCommittedCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "require-committed [committed|pushed|off]",
		Short: "Count a task as done only once its work is committed, or pushed",
		Long:  "Show or set what done means. A run that is going picks the change up at its next task.",
		Args:  cobra.MaximumNArgs(1), ValidArgsFunction: fixedChoices("committed", "pushed", "off"),
		RunE: a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
			settings, err := p.Config(ctx)
			if err == nil && len(args) > 0 {
				var changes []config.Change
				if changes, err = config.Requirement(strings.ToLower(args[0])).Changes(); err == nil {
					settings, err = p.Settings.Configure(ctx, changes)
				}
			}
			if err != nil {
				return err
			}
			return show(a, struct {
				Requirement config.Requirement `json:"require_committed"`
			}{settings.Requirement()}, func() {
				if !settings.Committed {
					a.out.line("require-committed is off")
				}
				a.out.line("Done: %s", doneMeans(settings))
			})
		}),
	}
}

func (a *invocation) requireCheckCommand() *cobra.Command {
	var turnOff bool
	cmd := &cobra.Command{
		Use:   "require-check [CMD]",
		Short: "Count a task as done only once a command of yours passes",
		Long: "Show or set the project's check command. belay runs it after the done check, and gives its\n" +
			"output back to the agent for at most two fix rounds.",
		Args: oneText(cobra.ArbitraryArgs),
	}
	flags := settingFlags{cmd: cmd}
	flags.add("timeout", config.CheckTimeout, "how long the command may take (default 30m)")
	cmd.Flags().BoolVar(&turnOff, "off", false, "require no command")
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		values := flags.given()
		switch {
		case len(args) > 0 && (turnOff || strings.TrimSpace(args[0]) == "" || args[0] == "off"):
			return fault.Usage.Errorf("give either a command or --off")
		case len(args) > 0:
			values[config.CheckCommand] = args[0]
		case turnOff:
			values[config.CheckCommand] = ""
		}
		settings, err := configure(ctx, p, values)
		if err != nil {
			return err
		}
		return show(a, struct {
			Command string `json:"command"`
			Timeout string `json:"timeout"`
		}{settings.Check, settings.Get(config.CheckTimeout).Value}, func() {
			a.out.line("Check: %s", checkMeans(settings))
			if settings.Check != "" {
				a.out.line("Timeout: %s", settings.Get(config.CheckTimeout).Value)
			}
		})
	})
	return cmd
}

func (a *invocation) configExportCommand() *cobra.Command {
	return &cobra.Command{
		Use: "export [FILE]", Short: "Write the settings, without keys, for another machine or as belay.yaml", Args: cobra.MaximumNArgs(1),
		RunE: a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
			toFile := len(args) > 0 && args[0] != "-"
			export, err := p.Settings.Export(ctx)
			if toFile {
				export, err = p.Settings.ExportTo(ctx, args[0])
			}
			if err != nil {
				return err
			}
			for _, name := range export.LeftOut {
				a.err.line("Left out %s: it holds a credential. Set it on the other machine.", name)
			}
			if toFile {
				return show(a, export, func() { a.out.line("Wrote %s to %s", text.Count(len(export.Values), "setting"), text.Path(args[0])) })
			}
			return show(a, export, func() { _, a.out.failure = io.WriteString(a.out.raw, export.File()) })
		}),
	}
}

func (a *invocation) configImportCommand() *cobra.Command {
	cmd := command("import FILE", "Apply exported settings, and show what changes", cobra.ExactArgs(1))
	cmd.Long = "Apply exported settings, and show what changes. With - they come from stdin. A bad file changes nothing.\n" +
		"Settings include commands that belay runs: read a file of somebody else's with --dry-run first."
	dryRun := cmd.Flags().Bool("dry-run", false, "show the changes, and make none")
	cmd.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		name, data, err := readInput(cmd.InOrStdin(), args[0], config.MaxExport)
		if err != nil {
			return err
		}
		var changes []settings.Difference
		in, err := config.ReadImport(name, data)
		if err == nil {
			changes, err = p.Settings.Import(ctx, in, *dryRun)
		}
		if err != nil {
			return fmt.Errorf("nothing was imported: %w", err)
		}
		return show(a, struct {
			DryRun  bool                  `json:"dry_run"`
			Changes []settings.Difference `json:"changes"`
		}{*dryRun, changes}, func() { a.out.differences(changes, *dryRun) })
	})
	return cmd
}

// differences ends with the values that need reading, each in full.
func (p *printer) differences(changes []settings.Difference, dryRun bool) {
	var rows [][]string
	for _, change := range changes {
		rows = append(rows, []string{string(change.Key), cmp.Or(text.Line(change.From, 40), "(unset)") + " → " + cmp.Or(text.Line(change.To, 60), "(unset)")})
	}
	p.table("", rows)
	for _, change := range changes {
		if change.Caution != "" && change.To != "" {
			p.verbatim(fmt.Sprintf("\n%s\n  %s", warn(string(change.Key)+": "+change.Caution),
				strings.ReplaceAll(text.Safe(strings.TrimSpace(change.To)), "\n", "\n  ")))
		}
	}
	count := text.Count(len(changes), "setting")
	switch {
	case len(changes) == 0:
		p.line("Nothing to change.")
	case dryRun:
		p.line("\nWould change %s.", count)
	default:
		p.line("\nChanged %s.", count)
	}
}
