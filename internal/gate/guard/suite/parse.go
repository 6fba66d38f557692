package suite

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// line is one line of code, without its indentation.
type line struct {
	text   string
	indent int
}

// code returns the lines of content that are neither blank nor a comment.
func (l *language) code(content string) (lines []line) {
	// closer ends the block comment, or the string that stands for one, which a line is in.
	closer, inString := "", false
	for raw := range strings.Lines(strings.TrimPrefix(content, "\uFEFF")) {
		trimmed := strings.TrimSpace(raw)
		if closer != "" {
			if strings.Contains(trimmed, closer) {
				closer = ""
			}
			continue
		}
		opener, end := l.blockComment(trimmed)
		switch {
		case opener != "" && !inString:
			if !strings.Contains(trimmed[len(opener):], end) {
				closer = end
			}
		case trimmed != "" && !l.comment().MatchString(trimmed):
			lines = append(lines, line{trimmed, len(raw) - len(strings.TrimLeft(raw, " \t"))})
			inString = inString != (l == python && strings.Count(trimmed, `"""`)%2 == 1)
		}
	}
	return lines
}

// blockComment returns the marks of the comment that starts a line, if one does.
func (l *language) blockComment(line string) (opener, closer string) {
	switch l {
	case python:
		opener, closer = `"""`, `"""`
	case ruby:
		opener, closer = "=begin", "=end"
	case golang, javascript, rust, java:
		opener, closer = "/*", "*/"
	}
	if !strings.HasPrefix(line, opener) {
		return "", ""
	}
	return opener, closer
}

// part is one test, the head of a group of tests, or the lines before both. It reaches up to the next part.
type part struct {
	path string
	// name is "" for the lines at the start.
	name   string
	isTest bool
	lines  []line
}

// parts cuts a file's code into its tests.
func (l *language) parts(path string, lines []line) []part {
	parts := []part{{path: path}}
	for _, next := range lines {
		last := &parts[len(parts)-1]
		// Decorators, attributes and annotations belong to what follows them.
		above := len(last.lines)
		for above > 0 && decorator().MatchString(last.lines[above-1].text) && !l.test().MatchString(last.lines[above-1].text) {
			above--
		}
		head := append(slices.Clone(last.lines[above:]), next)
		test, group := nameIn(l.test, next), nameIn(l.group, next)
		if l.marker != nil && count(l.marker, head) == 0 {
			test = ""
		}
		if test == "" && group == "" {
			last.lines = append(last.lines, next)
			continue
		}
		last.lines = last.lines[:above]
		parts = append(parts, part{path: path, name: cmp.Or(test, group), isTest: test != "", lines: head})
	}
	return parts
}

var (
	decorator = text.Pattern(`^(@|#\[)`)
	word      = text.Pattern(`[\pL\pN_]+`)
)

func nameIn(p pattern, l line) string {
	if match := p().FindStringSubmatch(l.text); match != nil {
		return cmp.Or(match[1:]...)
	}
	return ""
}

// count is how many of lines match.
func count(p pattern, lines []line) (n int) {
	for _, l := range lines {
		if p().MatchString(l.text) {
			n++
		}
	}
	return n
}

// cutShort counts the places where a return or an exit stands in front of more code.
func cutShort(lines []line) (n int) {
	for i := 1; i < len(lines); i++ {
		if before, l := lines[i-1], lines[i]; before.indent == l.indent && leaves().MatchString(before.text) && !closes().MatchString(l.text) {
			n++
		}
	}
	return n
}

// only returns the lines that other lacks, but for those that cannot fail.
func only(lines, other []line) (rest []line) {
	has := map[string]int{}
	for _, l := range other {
		has[l.text]++
	}
	for _, l := range lines {
		if has[l.text]--; has[l.text] < 0 && !harmless().MatchString(l.text) {
			rest = append(rest, l)
		}
	}
	return rest
}

// words is the set of a test's words, without those of its first line, which names it.
func (p part) words() map[string]bool {
	words := map[string]bool{}
	for _, l := range p.lines {
		if len(p.lines) > 1 && strings.Contains(l.text, p.name) && len(words) == 0 || decorator().MatchString(l.text) {
			continue
		}
		for _, w := range word().FindAllString(l.text, -1) {
			words[w] = true
		}
	}
	return words
}

// alike reports whether two sets have at least half of their words in common.
func alike(a, b map[string]bool) bool {
	shared := 0
	for w := range a {
		if b[w] {
			shared++
		}
	}
	return 2*shared >= len(a)+len(b)-shared
}
