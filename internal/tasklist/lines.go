package tasklist

import (
	"strings"

	"github.com/belay-run/belay/internal/text"
)

type role int

const (
	blank role = iota
	prose
	// code is a fence, and all within it.
	code
	rule
	heading
	item
)

// line is one line of Markdown.
type line struct {
	role   role
	number int
	raw    string
	// indent is in columns. That of code is its opening fence's.
	indent int
	// level is a heading's. title is a heading's or an item's words.
	level         int
	title         string
	boxed, ticked bool
}

const space = `[\t\p{Zs}]`

var (
	frontMatter = text.Pattern(`\A---\n[\w-]+:.*\n(?:.+\n)*?---\n`)
	fenceStart  = text.Pattern("^(?:(`{3,})[^`]*|(~{3,}).*)$")
	ruleLine    = text.Pattern(`^(?:(?:-\s*){3,}|(?:\*\s*){3,}|(?:_\s*){3,}|={3,})$`)
	headingLine = text.Pattern(`^(#{1,6})` + space + `+(.*?)(?:\s+#+)?$`)
	bullet      = text.Pattern(`^(?:[-*+•◦▪‣–—]|\d{1,9}[.)])`)
	gap         = text.Pattern(`^(?:` + space + `|$)`)
	box         = text.Pattern(`^(?:\[` + space + `*([xX✓✔]?)` + space + `*\]|☐|([☑☒✅])\x{FE0F}?)([^(\[].*|)$`)
)

// split classifies the lines of content. Front matter and comments are left out.
func split(content string) (lines []line, err error) {
	skipped := strings.Count(frontMatter().FindString(content), "\n")
	// opener began the code or the comment that closer will end.
	var opener line
	var closer string
	for i, raw := range strings.Split(content, "\n")[skipped:] {
		l, words := line{number: skipped + i + 1, raw: raw}, strings.TrimSpace(raw)
		l.indent = columns(raw[:strings.Index(raw, words)])
		switch fence := fenceStart().FindStringSubmatch(words); {
		case closer == "-->" || closer == "" && strings.HasPrefix(words, "<!--"):
			if closer == "" {
				opener, closer = l, "-->"
			}
			if strings.Contains(words, closer) {
				closer = ""
			}
			continue
		case closer != "":
			l.role, l.indent = code, opener.indent
			if strings.HasPrefix(words, closer) && strings.Trim(words, closer[:1]) == "" {
				closer = ""
			}
		case fence != nil:
			l.role, opener, closer = code, l, fence[1]+fence[2]
		case underlines(words, lines):
			above := &lines[len(lines)-1]
			above.role, above.level = heading, 1+strings.Count(words[:1], "-")
			above.setTitle(above.raw)
			l.role = rule
		default:
			l.classify(words)
		}
		lines = append(lines, l)
	}
	if closer != "" {
		return nil, at(opener.number, "what starts here hides the rest of the file; end it with %s", closer)
	}
	return lines, nil
}

func columns(indent string) (n int) {
	for _, r := range indent {
		if n++; r == '\t' {
			n = (n + 3) / 4 * 4
		}
	}
	return n
}

// underlines reports whether words make a heading of a paragraph of one line.
func underlines(words string, above []line) bool {
	n := len(above)
	return len(words) >= 3 && (strings.Trim(words, "=") == "" || strings.Trim(words, "-") == "") &&
		n > 0 && above[n-1].role == prose && above[n-1].indent == 0 && (n == 1 || above[n-2].role != prose && above[n-2].role != item)
}

func (l *line) classify(words string) {
	marker := bullet().FindString(words)
	rest := words[len(marker):]
	switch head := headingLine().FindStringSubmatch(words); {
	case words == "":
	case ruleLine().MatchString(words):
		l.role = rule
	case head != nil && l.indent < 2:
		l.role, l.level = heading, len(head[1])
		l.setTitle(head[2])
	case marker != "" && gap().MatchString(rest) || box().MatchString(rest):
		l.role = item
		l.setTitle(rest)
	default:
		l.role = prose
	}
}

func (l *line) setTitle(words string) {
	l.title = strings.TrimSpace(words)
	if m := box().FindStringSubmatch(l.title); m != nil {
		l.boxed, l.ticked, l.title = true, m[1]+m[2] != "", strings.TrimSpace(m[3])
	}
}

func sharedStart(a, b string) string {
	for i, r := range a {
		if !strings.HasPrefix(b[i:], string(r)) {
			return a[:i]
		}
	}
	return a
}

// body is the text of lines, without the margin that they share.
func body(lines []line) string {
	margin, found := "", false
	for _, l := range lines {
		if words := strings.TrimSpace(l.raw); words != "" && !found {
			margin, found = l.raw[:strings.Index(l.raw, words)], true
		} else if words != "" {
			margin = sharedStart(margin, l.raw)
		}
	}
	var b strings.Builder
	for _, l := range lines {
		if l.role != code {
			l.raw = strings.TrimRight(l.raw, " \t")
		}
		b.WriteString(strings.TrimPrefix(l.raw, margin) + "\n")
	}
	return strings.Trim(b.String(), "\n")
}
