package proposal

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/text"
)

// room keeps a body within a forge's 65,536 characters, and maxPart bounds a description or a summary.
const room, maxPart = 45_000, 4000

// Body describes the tasks of a pull request, in Markdown. Foreign text is set as code, where it mentions nobody and closes no issue.
func Body(issue int64, tasks []*record.Task, mask func(string) string) string {
	var body strings.Builder
	if issue != 0 {
		fmt.Fprintf(&body, "Closes #%d\n\n", issue)
	}
	body.WriteString("The tasks that belay ran for this change:\n")
	for i, t := range tasks {
		if body.Len() > room {
			fmt.Fprintf(&body, "\nAnd %s more.\n", text.Count(len(tasks)-i, "task"))
			break
		}
		body.WriteString(describe(t, mask))
	}
	return body.String()
}

func describe(t *record.Task, mask func(string) string) string {
	commits := 0
	for _, change := range t.Changes() {
		commits += change.Commits
	}
	part := fmt.Sprintf("\n### Task %d: %s\n\n- Outcome: %s, %s\n", t.ID, text.Code(mask(t.Title), 200), t.Outcome(), text.Count(commits, "commit"))
	part += record.FlagsMarkdown("**Flag:** ", t.Flags)
	for _, said := range []struct{ name, text string }{{"Description", t.Description}, {"Summary", t.Summary}} {
		if said.text != "" {
			part += "- " + said.name + ":\n" + Quote(mask(said.text), "  ")
		}
	}
	part += "- Check: " + cmp.Or(text.Code(t.Work.Check, 200), "none") + "\n"
	r := t.Review
	if r == nil {
		return part + "- Review: none\n"
	}
	verdict, findings, overrule := record.ReviewMarkdown(r)
	if len(r.Unread) > 0 {
		verdict += "- Not read by the reviewer: " + text.Code(strings.Join(r.Unread, ", "), 500) + "\n"
	}
	return part + verdict + overrule + findings
}

// Quote is the start of a foreign text, as a block of code whose lines start with indent.
func Quote(foreign, indent string) string {
	if len(foreign) > maxPart {
		foreign = text.Head(foreign, maxPart) + "…"
	}
	return text.CodeBlock(foreign, indent)
}
