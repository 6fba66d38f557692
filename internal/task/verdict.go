package task

import (
	"cmp"
	"fmt"
	"strings"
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
	// Reviewer is the name of the one who found it, where there are several.
	Reviewer string `json:"reviewer,omitempty"`
}

func (f Finding) String() string {
	where := f.File
	if f.File != "" && f.Line > 0 {
		where += fmt.Sprintf(":%d", f.Line)
	}
	about := strings.TrimSuffix(fmt.Sprintf("%s, %s", f.Severity, f.Reviewer), ", ")
	return strings.TrimSpace(fmt.Sprintf("[%s] %s", about, where)) + ": " + f.Message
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
