package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// reportRoom keeps a report within the 65,536 characters of a pull request's body.
const reportRoom = 42_000

// Markdown is the report for a pull request or a CI summary. Every word of a
// user's or an agent's is in a code span, where it is no markup and mentions nobody.
func (r *Report) Markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "## belay run %d: %s\n\n%s\n", r.Run, cmp.Or(r.tally, "no tasks"), r.facts())
	if needs := r.needs(); len(needs) > 0 {
		b.WriteString(section("Needs a person", needs, "belay status"))
	}
	if doubts := r.doubts(); len(doubts) > 0 {
		b.WriteString(section("Deserves a look", doubts, "belay report --json"))
	}
	tasks := slices.Clone(r.Tasks)
	slices.SortStableFunc(tasks, func(a, b Reported) int { return cmp.Compare(b.urgency(), a.urgency()) })
	for i, t := range tasks {
		if b.Len() > reportRoom {
			fmt.Fprintf(&b, "\nAnd %s: `belay report --json`\n", text.Count(len(r.Tasks)-i, "more task"))
			break
		}
		t.describe(&b)
	}
	return b.String()
}

func (r *Report) facts() string {
	facts := "Started " + r.Started.Format("2006-01-02 15:04 MST") + ", and "
	switch r.State {
	case report.StillGoing:
		facts += "is still going."
	case report.WasKilled:
		facts += "ended without a record of why, as after a kill, a power cut or a full disk."
	case report.Failed:
		facts += "failed."
	default:
		facts += fmt.Sprintf("%s after %s.", r.State, r.Ended.Sub(r.Started).Round(time.Second))
	}
	if u := r.Usage; u.InputTokens+u.OutputTokens > 0 {
		facts += fmt.Sprintf(" Tokens: %d in, %d out.", u.InputTokens, u.OutputTokens)
	}
	if r.Usage.USD == nil {
		return facts + " Cost: not reported."
	}
	return facts + fmt.Sprintf(" Cost: $%.2f.", *r.Usage.USD)
}

// section is a list under a heading. Each item ends with a newline. If they are too long together, it names the command that shows the rest.
func section(heading string, items []string, rest string) string {
	const room = 16_000
	list := "\n### " + heading + "\n\n"
	for i, item := range items {
		if len(list) > room {
			return list + fmt.Sprintf("- And %d more: `%s`\n", len(items)-i, rest)
		}
		list += item
	}
	return list
}

// item is a list item with foreign text, which keeps its lines.
func item(lead, foreign string) string {
	const mostLines, most = 40, 6000
	foreign = text.Excerpt(foreign, mostLines)
	switch {
	case foreign == "":
		return ""
	case !strings.Contains(foreign, "\n"):
		return "- " + lead + ": " + text.Code(foreign, most) + "\n"
	}
	return "- " + lead + ":\n" + text.CodeBlock(text.Tail(foreign, most), "  ")
}

func (r *Report) doubts() (items []string) {
	for _, t := range r.Tasks {
		lead := fmt.Sprintf("Task %d: ", t.ID)
		items = append(items, record.FlagsMarkdown(lead, t.Flags))
		if doubts := slices.DeleteFunc(slices.Clone(t.Doubts), func(d record.Doubt) bool { return d == record.Flagged }); len(doubts) > 0 {
			items = append(items, "- "+lead+strings.Join(text.Convert[string](doubts), ", and ")+"\n")
		}
	}
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

// urgency is highest for a task that needs a person, and next for one that deserves a look.
func (t Reported) urgency() int {
	switch {
	case t.Status.NeedsPerson():
		return 2
	case len(t.Doubts)+len(t.Flags) > 0:
		return 1
	}
	return 0
}

func (r *Report) needs() (needs []string) {
	if r.Pause != nil {
		need := item("The run paused", string(r.Pause.Reason)+": "+r.Pause.Detail)
		for _, way := range r.Pause.Likeliest() {
			need += fmt.Sprintf("  - %s: %s\n", text.Code(way.To, 100), text.Code(way.Command, 300))
		}
		needs = append(needs, need)
	}
	if r.Error != "" {
		needs = append(needs, item("The run failed", r.Error))
	}
	if r.Next != "" {
		needs = append(needs, item("The run did not finish. Its work is kept. Next", r.Next))
	}
	asked := map[task.ID]bool{}
	for _, d := range r.Decisions {
		asked[d.TaskID] = true
		needs = append(needs, fmt.Sprintf("- Decision %d, on task %d: %s. Next: `belay decision show %[1]d`\n", d.ID, d.TaskID, text.Code(d.Question, 300)))
	}
	for _, t := range r.Tasks {
		if t.Question != "" {
			needs = append(needs, item(fmt.Sprintf("Task %d asks", t.ID), t.Question)+"  - Answer: "+text.Code(t.Next, 300)+"; `belay status` has the whole question\n")
		} else if t.Status.NeedsPerson() && !asked[t.ID] {
			needs = append(needs, item(fmt.Sprintf("Task %d %s. Next", t.ID, t.Outcome), cmp.Or(t.Next, "belay status")))
		}
	}
	for _, why := range r.Undelivered {
		needs = append(needs, item("A notice failed", why))
	}
	return needs
}

func (t Reported) describe(b *strings.Builder) {
	fmt.Fprintf(b, "\n### Task %d: %s\n\n- Outcome: %s", t.ID, text.Code(t.Title, 200), t.Outcome)
	if t.Then != "" {
		fmt.Fprintf(b, " now; this run left it %s", t.Then)
	}
	b.WriteString("\n")
	if t.Question == "" {
		b.WriteString(item("Why", t.Diagnosis))
	}
	b.WriteString(item("Summary", t.Summary) + item("Left", t.Left) + t.files())
	if t.Check != "" {
		b.WriteString(item("Check", t.Check))
	} else if t.Commits > 0 {
		b.WriteString("- Check: none\n")
	}
	for _, by := range t.Agents {
		if by.Role == task.Coder || by.Role == task.StandIn {
			fmt.Fprintf(b, "- Agent (%s): %s, %s%s\n", by.Role, text.Code(string(by.Provider)+" "+by.Model, 100), text.Count(by.Turns, "turn"), cost(by.USD))
		}
	}
	for _, note := range t.Notes[max(0, len(t.Notes)-10):] {
		fmt.Fprintf(b, "- Note: %s\n", text.Code(note, 300))
	}
	if t.Unchecked {
		b.WriteString("- Commits: not known, in a shared tree\n")
	} else if t.Commits > 0 {
		fmt.Fprintf(b, "- Commits: %d, %d pushed\n", t.Commits, t.Pushed)
	}
	for _, commit := range t.Log {
		fmt.Fprintf(b, "  - %s %s\n", commit.OID.Short(), text.Code(commit.Subject, 120))
	}
	if r := t.Verdict; r != nil {
		verdict, findings, overrule := record.ReviewMarkdown(r)
		b.WriteString(verdict + findings + overrule)
	} else if t.Commits > 0 {
		b.WriteString("- Review: none\n")
	}
}

func (t Reported) files() string {
	const most = 20
	if len(t.Files) == 0 {
		return ""
	}
	list := "- Files: " + t.Files.String() + "\n"
	for _, file := range t.Files[:min(len(t.Files), most)] {
		list += "  - " + text.Code(text.Path(file.Path), 200) + " " + file.Lines() + "\n"
	}
	if len(t.Files) > most {
		list += fmt.Sprintf("  - and %d more: `belay task diff %d --stat`\n", len(t.Files)-most, t.ID)
	}
	return list
}

func cost(usd *float64) string {
	if usd == nil {
		return ""
	}
	return fmt.Sprintf(", $%.2f", *usd)
}
