package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/fault"
)

// refuseUnknownTopics fixes cobra's help and completion commands, which succeed whatever follows them.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.RunE = func(help *cobra.Command, args []string) error {
				// Find fails only for words that are left over.
				if found, rest, _ := root.Find(args); len(rest) > 0 && found.HasSubCommands() {
					return unknownTopic(found, rest[0])
				}
				help.Run(help, args)
				return nil
			}
		case "completion":
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

// refuseHelpOnUnknown keeps --help from succeeding after an unknown command. Cobra's help function
// cannot return an error, so it is stored behind the pointer that this returns.
func refuseHelpOnUnknown(root *cobra.Command) *error {
	var refusal error
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if words := cmd.Flags().Args(); cmd.HasSubCommands() && len(words) > 0 {
			refusal = cobra.NoArgs(cmd, words)
			return
		}
		help(cmd, args)
	})
	return &refusal
}

// unknownTopic offers the commands of a similar name, or else all.
func unknownTopic(parent *cobra.Command, word string) error {
	var offered []string
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			offered = append(offered, cmd.Name())
		}
	}
	parent.SuggestionsMinimumDistance = 2
	if similar := parent.SuggestionsFor(word); len(similar) > 0 {
		offered = similar
	}
	help := "belay help" + strings.TrimPrefix(parent.CommandPath(), parent.Root().Name())
	if len(offered) == 1 {
		return fault.Usage.Errorf("there is no help on %q; did you mean: %s %s", word, help, offered[0])
	}
	return fault.Usage.Errorf("there is no help on %q; follow %s with one of: %s", word, help, strings.Join(offered, ", "))
}
