// Package syntax finds the comments, strings, numbers and keywords in pieces of code.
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
	// A longer line is no code that a person wrote.
	longestLine = 1000
	maxBytes    = 128 << 10
	// patience is for text that is slow in spite of those two.
	patience = 500 * time.Millisecond
)

// Span is a part of a line. Class is chroma's name for what it is, or "" for plain text.
type Span struct{ Class, Text string }

// Marker marks the code of one page, and leaves plain what is beyond its bounds.
type Marker struct {
	room  int
	until time.Time
}

// NewMarker starts the clock.
func NewMarker() *Marker { return &Marker{maxBytes, time.Now().Add(patience)} }

// Mark takes consecutive lines of the named file. The spans of each add up to that line.
func (m *Marker) Mark(name string, lines []string) [][]Span {
	marked, code := make([][]Span, len(lines)), slices.Clone(lines)
	for i, line := range lines {
		if marked[i] = []Span{{Text: line}}; len(line) > longestLine {
			code[i] = ""
		}
	}
	name = strings.ToLower(path.Base(name))
	lexer, source := cmp.Or(lexers()[name], lexers()[path.Ext(name)]), strings.Join(code, "\n")+"\n"
	if lexer == nil || len(source) > m.room {
		return marked
	}
	m.room -= len(source)
	for i, spans := range m.split(lexer, source) {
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

// split returns the lines that it finishes in time.
func (m *Marker) split(lexer chroma.Lexer, source string) (lines [][]Span) {
	next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, source)
	if err != nil {
		panic(err) // Only a mistake in this package's patterns causes it.
	}
	var line []Span
	for token := next(); token != chroma.EOF && time.Now().Before(m.until); token = next() {
		class := chroma.StandardTypes[token.Type]
		for piece := range strings.Lines(token.Value) {
			piece, ended := strings.CutSuffix(piece, "\n")
			if last := len(line) - 1; last >= 0 && line[last].Class == class {
				line[last].Text += piece
			} else if piece != "" {
				line = append(line, Span{class, piece})
			}
			if ended {
				lines, line = append(lines, line), nil
			}
		}
	}
	return lines
}
