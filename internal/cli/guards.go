package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func (p *printer) flags(flags []task.Flag) {
	for _, flag := range flags {
		mark := warn("flag:")
		if flag.Stops {
			mark = bad("stop:")
		}
		p.line("  %s %s", mark, text.Line(flag.String(), 1000))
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
