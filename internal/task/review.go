package task

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// Mode is what follows when a review does not approve.
type Mode string

// The modes.
const (
	Fix      Mode = "fix"
	Block    Mode = "block"
	Advisory Mode = "advisory"
)

// Blocks reports whether a gate in this mode holds back what it has not approved.
func (m Mode) Blocks() bool { return m != "" && m != Advisory }

// Verdict is how a review ended.
type Verdict string

// A reviewer gives one of the first two.
const (
	Approve        Verdict = "approve"
	RequestChanges Verdict = "request_changes"
	// Unavailable is a reviewer that gave no verdict, or a change that could not be read.
	Unavailable Verdict = "unavailable"
	TooLarge    Verdict = "too_large"
	// Overruled is a person's approval over one of the others.
	Overruled Verdict = "overruled"
)

// Approves reports whether the verdict lets work be published in every mode.
func (v Verdict) Approves() bool { return v == Approve || v == Overruled }

// Severity is how much a finding matters.
type Severity string

// The severities.
const (
	Blocker Severity = "blocker"
	Major   Severity = "major"
	Minor   Severity = "minor"
	Nit     Severity = "nit"
)

// Serious reports a severity that cannot go with an approval.
func (s Severity) Serious() bool { return s == Blocker || s == Major }

// Finding is one thing that a reviewer found.
type Finding struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Message  string   `json:"message"`
}

func (f Finding) String() string {
	where := f.File
	if f.File != "" && f.Line > 0 {
		where += fmt.Sprintf(":%d", f.Line)
	}
	return strings.TrimSpace(fmt.Sprintf("[%s] %s", f.Severity, where)) + ": " + f.Message
}

// Opinion is a verdict with its grounds.
type Opinion struct {
	Verdict  Verdict   `json:"verdict"`
	Summary  string    `json:"summary"`
	Findings []Finding `json:"findings"`
}

// Grounds is the summary and the findings, as text.
func (o Opinion) Grounds() string {
	lines := []string{o.Summary}
	for _, finding := range o.Findings {
		lines = append(lines, "- "+finding.String())
	}
	return cmp.Or(strings.TrimSpace(strings.Join(lines, "\n")), "The reviewer gave no reason.")
}

// Review is a task's latest review, and what came of it.
type Review struct {
	Opinion
	Provider agent.Provider `json:"provider"`
	Model    string         `json:"model"`
	Mode     Mode           `json:"mode"`
	Rounds   int            `json:"rounds"`
	// Commits are the tips that the verdict covers.
	Commits []git.OID `json:"commits"`
	Pushes  []Push    `json:"pushes"`
	// Unread names what the verdict covers and the reviewer was not shown, such as binary files.
	Unread   []string  `json:"unread,omitempty"`
	Overrule *Overrule `json:"overrule,omitempty"`
	Time     time.Time `json:"time"`
}

// Label is the verdict as people read it.
func (r *Review) Label() string {
	label := map[Verdict]string{
		Approve: "approved", RequestChanges: "changes requested", Unavailable: "no verdict",
		TooLarge: "too large to review", Overruled: "approved by a person",
	}[r.Verdict]
	if r.Mode == Advisory && !r.Verdict.Approves() {
		return "not approved (" + label + "; advisory)"
	}
	return label
}

// By says who approved, and what they said.
func (r *Review) By() string {
	if r.Overrule != nil {
		return " (" + r.Overrule.By + "): " + text.Line(r.Overrule.Reason, 500)
	}
	return strings.TrimSuffix(" by "+string(r.Provider)+": "+text.Line(r.Summary, 500), ": ")
}

// Overrule is the record of a person's approval.
type Overrule struct {
	By     string `json:"by"`
	Reason string `json:"reason"`
	// Of is the verdict that it replaced.
	Of Verdict `json:"of"`
}

// Fate is what became of a held push.
type Fate string

// The fates.
const (
	Held      Fate = "held"
	Delivered Fate = "delivered"
	Refused   Fate = "refused"
	// Dropped belongs to a task that was skipped or set aside.
	Dropped Fate = "dropped"
)

// Push is a held push as it may be shown.
type Push struct {
	// Repo is relative to the project.
	Repo   string  `json:"repo"`
	Remote string  `json:"remote"`
	Ref    git.Ref `json:"ref"`
	// Commit is "" for a deletion.
	Commit git.OID `json:"commit"`
	Forced bool    `json:"forced"`
	Fate   Fate    `json:"fate"`
	Reason string  `json:"reason"`
}

func (p Push) String() string {
	name := p.Ref.Short()
	if p.Ref.Under(git.Tags) {
		name = "tag " + name
	}
	what := fmt.Sprintf("%s to %s at %s", name, p.Remote, p.Commit.Short())
	if p.Commit == "" {
		what = fmt.Sprintf("the deletion of %s from %s", name, p.Remote)
	} else if p.Forced {
		what += ", forced"
	}
	if p.Repo != "." && !strings.HasPrefix(p.Repo, "..") {
		what += " (in " + text.Path(p.Repo) + ")"
	}
	return what
}
