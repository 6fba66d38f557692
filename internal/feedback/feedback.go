// Package feedback turns what people and checks have said on a forge into text for an agent. All of that is quoted as data.
package feedback

import (
	_ "embed"
	"strings"
	"sync"
	"text/template"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize/english"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/text"
)

// maxQuote is above a forge's own limit for a comment.
const maxQuote = 80 << 10

// Round is what one follow-up is about.
type Round struct {
	Comments []forge.Comment
	Failures []Failure
	// Merge is a commit that the branch has to be merged with, and Conflicts are the paths where that takes a decision.
	Merge     record.Side
	Conflicts []text.Raw
}

// Failure is a check that has failed, with the end of its log.
type Failure struct {
	forge.Check
	Log string
}

// IsEmpty reports whether there is nothing to follow up.
func (r Round) IsEmpty() bool { return len(r.Comments)+len(r.Failures) == 0 && r.Merge.Commit == "" }

// String sums the round up, as in "2 comments and 1 failed check".
func (r Round) String() string {
	var parts []string
	if n := len(r.Comments); n > 0 {
		parts = append(parts, text.Count(n, "comment"))
	}
	if n := len(r.Failures); n > 0 {
		parts = append(parts, text.Count(n, "failed check"))
	}
	if r.Merge.Commit != "" {
		parts = append(parts, "a conflict with "+r.Merge.Name)
	}
	return english.WordSeries(parts, "and")
}

// Message is the text for the task.
func (r Round) Message() (string, error) { return render("round", r) }

// Description is that of an issue's task.
func Description(issue forge.Issue) (string, error) { return render("issue", issue) }

//go:embed feedback.tmpl
var source string

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"line":     func(s string) string { return text.Line(Visible(s), 300) },
		"path":     func(path text.Raw) string { return text.Path(string(path)) },
		"markdown": func(s string) string { return quote(Rendered(s)) },
		"log":      func(s string) string { return quote(Visible(s)) },
	}).Parse(source))
})

func render[T Round | forge.Issue](name string, data T) (string, error) {
	var b strings.Builder
	err := templates().ExecuteTemplate(&b, name, data)
	return strings.TrimSpace(b.String()), err
}

// quote marks each line, so that none can pass for one of belay's.
func quote(s string) string {
	return "> " + strings.ReplaceAll(text.Head(strings.TrimSpace(s), maxQuote), "\n", "\n> ")
}

// Visible is s without the characters that a reader cannot see: escapes, controls, and those that only steer or tag other text.
func Visible(s string) string {
	s = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u2028", "\n", "\u2029", "\n").Replace(strings.ToValidUTF8(s, "\uFFFD"))
	return strings.Map(func(r rune) rune {
		hidden := unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
		if hidden && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, ansi.Strip(s))
}
