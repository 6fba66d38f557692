package hub

import (
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// The use cases give their advice as command lines. A page names its own buttons instead.

var buttonFor = map[string]string{
	"task reset": "Reset", "task skip": "Skip", "task set-aside": "Set aside", "task stop": "Stop", "task tell": "Tell the agent",
	"task disown": "Disown", "review retry": "Review again", "review approve": "Approve anyway",
	"run": "Start a run", "plan": "Start a run", "stop": "Stop now", "undo": "Undo",
}

// onlyLooks matches the advice to look at something, which a page shows by itself.
var onlyLooks = text.Pattern(`(;\s[^;:\n]*| \(see): belay (task (show|list|diff|log)|decision (show|list)|(salvage|token) list|history|events)( \d+)?(\)|\b)`)

// changesAgent matches the advice to change a setting that the dialog for the agent has.
var changesAgent = text.Pattern(`: belay config set (provider|model|effort|command|check\.command) [A-Z]+`)

// wholeCommand matches one that has no flag and is no part of a longer line.
var wholeCommand = text.Pattern(`(: |\()belay ([a-z]+(?: [a-z-]+)?)(?: \d+)?(?: "[A-Z]+"| PATH| --reason "WHY")?([;),\n]|$)`)

// inPageWords replaces each command that a page has a button for by the name of that.
func inPageWords(message string) string {
	message = changesAgent().ReplaceAllString(onlyLooks().ReplaceAllString(message, ""), ": “Change”, beside the agent in the settings")
	return wholeCommand().ReplaceAllStringFunc(message, func(found string) string {
		parts := wholeCommand().FindStringSubmatch(found)
		if button, ok := buttonFor[parts[2]]; ok {
			return parts[1] + "“" + button + "”" + parts[3]
		}
		return found
	})
}

var (
	namesFlag    = text.Pattern(`(^| )--[a-z]`)
	namesCommand = text.Pattern(`(: |\(|run )(belay|git) `)
)

// errorInPageWords also leaves out the advice to add a flag, since there is no command line to add it to.
func errorInPageWords(message string) string {
	clauses := strings.Split(inPageWords(message), "; ")
	kept := clauses[:1]
	for _, clause := range clauses[1:] {
		switch {
		case !namesFlag().MatchString(clause) || namesCommand().MatchString(clause):
			kept = append(kept, clause)
		case strings.Contains(clause, "--force"):
			kept = append(kept, "only the command line can force that")
		}
	}
	return strings.Join(kept, "; ")
}
