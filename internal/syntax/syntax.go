// Package syntax highlights the hub's diffs: it finds the comments, strings, numbers and keywords in lines of code.
//
// It runs chroma's engine on small lexers of its own. chroma's lexers package reads
// hundreds of files when a program starts, and belay starts at every hook and push.
package syntax

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/chroma/v2"
)

const (
	// longestLine is the longest line that is highlighted. A longer one was not written by a person.
	longestLine = 1000
	// maxBytes is how much code one Marker highlights.
	maxBytes = 128 << 10
	// timeout stops a Marker on text that is slow even within those limits.
	timeout = 500 * time.Millisecond
)

// Span is a part of a line. Class is chroma's name for what it is, or "" for plain text.
type Span struct{ Class, Text string }

// Marker highlights the code of one page. Once it is out of bytes or time, it leaves the rest plain.
type Marker struct {
	bytesLeft int
	deadline  time.Time
}

// NewMarker returns a Marker whose time starts now.
func NewMarker() *Marker { return &Marker{bytesLeft: maxBytes, deadline: time.Now().Add(timeout)} }

// Mark splits consecutive lines of the named file into spans. The spans of each line add up to that line.
func (m *Marker) Mark(name string, lines []string) [][]Span {
	marked := make([][]Span, len(lines))
	code := slices.Clone(lines)
	for i, line := range lines {
		marked[i] = []Span{{Text: line}}
		if len(line) > longestLine {
			code[i] = ""
		}
	}
	name = strings.ToLower(path.Base(name))
	lexer := cmp.Or(lexers()[name], lexers()[path.Ext(name)])
	source := strings.Join(code, "\n") + "\n"
	if lexer == nil || len(source) > m.bytesLeft {
		return marked
	}
	m.bytesLeft -= len(source)
	for i, spans := range m.tokenize(lexer, source) {
		var whole strings.Builder
		for _, span := range spans {
			whole.WriteString(span.Text)
		}
		// A reviewer must see the line as it is, whatever a lexer made of it.
		if i < len(lines) && whole.String() == lines[i] {
			marked[i] = spans
		}
	}
	return marked
}

// tokenize returns the spans of each line of source that it finishes before the deadline.
func (m *Marker) tokenize(lexer chroma.Lexer, source string) (lines [][]Span) {
	next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, source)
	if err != nil {
		panic(err) // Only a mistake in this package's patterns causes it.
	}
	var line []Span
	for token := next(); token != chroma.EOF && time.Now().Before(m.deadline); token = next() {
		class := chroma.StandardTypes[token.Type]
		for part := range strings.Lines(token.Value) {
			part, ended := strings.CutSuffix(part, "\n")
			if last := len(line) - 1; last >= 0 && line[last].Class == class {
				line[last].Text += part
			} else if part != "" {
				line = append(line, Span{class, part})
			}
			if ended {
				lines = append(lines, line)
				line = nil
			}
		}
	}
	return lines
}
