package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/app/status"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func guardsMean(c *config.Config) string {
	switch off := c.Guards.Off; len(off) {
	case 0:
		return good("on") + " for every task and every push"
	case len(task.AllGuards()):
		return warn("off") + faint("; turn on: belay config set guards.off \"\"")
	default:
		return good("on") + ", but for " + warn(task.JoinGuards(off, ", "))
	}
}

func (p *printer) flags(flags []task.Flag) {
	for _, flag := range flags {
		mark := warn("flag:")
		if flag.Stops {
			mark = bad("stop:")
		}
		p.line("  %s %s", mark, text.Line(flag.String(), 1000))
	}
}

// flagged prints the newest of the done tasks that have flags.
func (p *printer) flagged(tasks []status.Flagged) {
	const most = 10
	if earlier := len(tasks) - most; earlier > 0 {
		p.line("\n%s flagged too; see them with: belay task list", text.Count(earlier, "earlier task"))
	}
	for _, t := range tasks[max(len(tasks)-most, 0):] {
		p.line("\ntask %d %s: %s", t.ID, warn("done, and flagged"), text.Line(t.Title, 100))
		p.flags(t.Flags)
	}
}

// flaggedBy names the guards that have flagged a task, for a list.
func flaggedBy(flags []task.Flag) string {
	return task.JoinGuards(slices.DeleteFunc(task.AllGuards(), func(guard task.Guard) bool {
		return !slices.ContainsFunc(flags, func(flag task.Flag) bool { return flag.Guard == guard })
	}), ",")
}

// guardList is a flag that names guards. It may be given more than once.
type guardList struct{ guards *[]task.Guard }

func (f guardList) Type() string   { return "GUARDS" }
func (f guardList) String() string { return task.JoinGuards(*f.guards, ",") }

func (f guardList) Set(value string) error {
	guards, err := task.ParseGuards(f.String() + "," + value)
	*f.guards = guards
	return err
}

// allowFlag adds --allow, and returns where its value will be.
func allowFlag(cmd *cobra.Command) *[]task.Guard {
	allowed := guardList{new([]task.Guard)}
	cmd.Flags().Var(allowed, "allow", "guards that only flag this task and do not stop it, as in tests,protected_path")
	choices := text.Convert[string](task.AllGuards())
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("allow", cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
	return allowed.guards
}
