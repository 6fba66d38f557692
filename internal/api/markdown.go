package api

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/report"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// reportRoom keeps a report within the 65,536 characters of a pull request's body.
const reportRoom = 55_000

// Markdown is the report for a pull request or a CI summary. Every word of a
// user's or an agent's is in a code span, where it is no markup and mentions nobody.
func (r *Report) Markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "## belay run %d: %s\n\n%s\n", r.Run, cmp.Or(r.tally, "no tasks"), r.facts())
	b.WriteString(r.flags())
	if needs := r.needs(); len(needs) > 0 {
		const most = 20
		fmt.Fprintf(&b, "\n### Needs a person\n\n- %s\n", strings.Join(needs[:min(len(needs), most)], "\n- "))
		if len(needs) > most {
			fmt.Fprintf(&b, "- And %d more: `belay status`\n", len(needs)-most)
		}
	}
	for i, t := range r.Tasks {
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

// flags is the section on what the guards have found, or "".
func (r *Report) flags() (section string) {
	const room = 12_000
	for _, t := range r.Tasks {
		if len(section) > room && len(t.Flags) > 0 {
			section += "- And more: `belay report --json`\n"
			break
		}
		section += record.FlagsMarkdown(fmt.Sprintf("Task %d: ", t.ID), t.Flags)
	}
	if section == "" {
		return ""
	}
	return "\n### Flags\n\n" + section
}

func (r *Report) needs() (needs []string) {
	if r.Pause != nil {
		need := "The run paused: " + text.Code(string(r.Pause.Reason)+": "+r.Pause.Detail, 500)
		for _, way := range r.Pause.Ways {
			need += fmt.Sprintf("\n  - %s: %s", text.Code(way.To, 100), text.Code(way.Command, 300))
		}
		needs = append(needs, need)
	}
	if r.Error != "" {
		needs = append(needs, "The run failed: "+text.Code(r.Error, 1000))
	}
	if r.Next != "" {
		needs = append(needs, "The run did not finish. Its work is kept. Next: "+text.Code(r.Next, 300))
	}
	asked := map[task.ID]bool{}
	for _, d := range r.Decisions {
		asked[d.TaskID] = true
		needs = append(needs, fmt.Sprintf("Decision %d, on task %d: %s. Next: `belay decision show %[1]d`", d.ID, d.TaskID, text.Code(d.Question, 300)))
	}
	for _, t := range r.Tasks {
		if t.Status.NeedsPerson() && !asked[t.ID] {
			needs = append(needs, fmt.Sprintf("Task %d %s. Next: %s", t.ID, t.Outcome, text.Code(cmp.Or(t.Next, "belay status"), 300)))
		}
	}
	for _, why := range r.Undelivered {
		needs = append(needs, "A notice failed: "+text.Code(why, 300))
	}
	return needs
}

func (t Reported) describe(b *strings.Builder) {
	fmt.Fprintf(b, "\n### Task %d: %s\n\n- Outcome: %s", t.ID, text.Code(t.Title, 200), t.Outcome)
	if t.Then != "" {
		fmt.Fprintf(b, " now; this run left it %s", t.Then)
	}
	b.WriteString("\n")
	for _, fact := range [][2]string{{"Why", t.Diagnosis}, {"Left", t.Left}, {"Check", t.Check}} {
		if code := text.Code(fact[1], 500); code != "" {
			fmt.Fprintf(b, "- %s: %s\n", fact[0], code)
		}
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

func cost(usd *float64) string {
	if usd == nil {
		return ""
	}
	return fmt.Sprintf(", $%.2f", *usd)
}
