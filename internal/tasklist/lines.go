package tasklist

import (
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// role is what a line of Markdown is.
type role int

const (
	blank role = iota
	prose
	// code is a code fence, or a line inside one.
	code
	// rule is a horizontal rule, or the underline of a heading.
	rule
	heading
	item
)

// line is one line of Markdown.
type line struct {
	role   role
	number int
	raw    string
	// indent is in columns. A line of code has the indent of its opening fence.
	indent int
	// level is a heading's level, from 1 to 6.
	level int
	// title is the text of a heading or an item, without its marker and its checkbox.
	title string
	// boxed is true if the title had a checkbox, and ticked if that was ticked.
	boxed, ticked bool
	// optional is true if a star followed the checkbox, as Kiro writes it.
	optional bool
}

const (
	space      = `[\t\p{Zs}]`
	commentEnd = "-->"
)

var (
	frontMatter = text.Pattern(`\A---\n[\w-]+:.*\n(?:.+\n)*?---\n`)
	fenceStart  = text.Pattern("^(?:(`{3,})[^`]*|(~{3,}).*)$")
	ruleLine    = text.Pattern(`^(?:(?:-\s*){3,}|(?:\*\s*){3,}|(?:_\s*){3,}|={3,})$`)
	headingLine = text.Pattern(`^(#{1,6})` + space + `+(.*?)(?:\s+#+)?$`)
	bullet      = text.Pattern(`^(?:[-*+•◦▪‣–—]|\d{1,9}[.)])`)
	gap         = text.Pattern(`^(?:` + space + `|$)`)
	// checkbox captures a tick in brackets, a ticked symbol, and the text after. A link such as [x](url) is no checkbox.
	checkbox = text.Pattern(`^(?:\[` + space + `*([xX✓✔]?)` + space + `*\]|☐|([☑☒✅])\x{FE0F}?)([^(\[].*|)$`)
	// begunBox captures the rest of a numbered item that Kiro has started or queued. Elsewhere, such a box may mean anything.
	begunBox = text.Pattern(`^\[[-~]\](\\?\*?` + space + `+\d+\..*)`)
	// optionalStar captures the text before and after the star that follows a checkbox.
	optionalStar = text.Pattern(`^([^\[]*\[.?\])\\?\*(` + space + `.*)`)
)

// parseLines classifies the lines of content. Front matter and comments are left out.
//
// It is looser than CommonMark on purpose. People write bullets such as •, indent whole lists, and put items
// right under HTML tags; a CommonMark parser reads those as prose, code or HTML, and so loses tasks.
func parseLines(content string) (lines []line, err error) {
	skipped := strings.Count(frontMatter().FindString(content), "\n")
	// Inside a code block or a comment, opener is its first line and closer is the text that will end it.
	var opener line
	var closer string
	for i, raw := range strings.Split(content, "\n")[skipped:] {
		l := line{number: skipped + i + 1, raw: raw, indent: columns(margin(raw))}
		words := strings.TrimSpace(raw)
		if closer == "" && strings.HasPrefix(words, "<!--") {
			opener, closer = l, commentEnd
		}
		fence := fenceStart().FindStringSubmatch(words)
		switch {
		case closer == commentEnd:
			if strings.Contains(words, commentEnd) {
				closer = ""
			}
			continue
		case closer != "":
			l.role = code
			l.indent = opener.indent
			if closesFence(words, closer) {
				closer = ""
			}
		case fence != nil:
			l.role = code
			opener, closer = l, fence[1]+fence[2]
		case isUnderline(words) && endsInLoneProse(lines):
			l.role = rule
			lines[len(lines)-1].underline(words)
		default:
			l.classify(words)
		}
		lines = append(lines, l)
	}
	if closer != "" {
		return nil, errorAt(opener.number, "what starts here hides the rest of the file; end it with %s", closer)
	}
	return lines, nil
}

// margin returns the white space before a line's text, or "" if the line is blank.
func margin(raw string) string {
	return raw[:strings.Index(raw, strings.TrimSpace(raw))]
}

// columns returns the width of white space, with a tab stop every four columns.
func columns(indent string) (n int) {
	for _, r := range indent {
		n++
		if r == '\t' {
			n = (n + 3) / 4 * 4
		}
	}
	return n
}

// closesFence reports whether words are the opening fence again, or a longer one.
func closesFence(words, fence string) bool {
	return strings.HasPrefix(words, fence) && strings.Trim(words, fence[:1]) == ""
}

func isUnderline(words string) bool {
	return len(words) >= 3 && (strings.Trim(words, "=") == "" || strings.Trim(words, "-") == "")
}

// endsInLoneProse reports whether the last of lines is an unindented paragraph of one line.
func endsInLoneProse(lines []line) bool {
	n := len(lines)
	if n == 0 || lines[n-1].role != prose || lines[n-1].indent != 0 {
		return false
	}
	return n == 1 || lines[n-2].role != prose && lines[n-2].role != item
}

// underline makes l a heading: of level 1 for an underline of ===, and of level 2 for one of ---.
func (l *line) underline(with string) {
	l.role = heading
	l.level = 1
	if with[0] == '-' {
		l.level = 2
	}
	l.setTitle(l.raw)
}

// classify sets the role of a line that is outside code and comments.
func (l *line) classify(words string) {
	marker := bullet().FindString(words)
	rest := words[len(marker):]
	head := headingLine().FindStringSubmatch(words)
	switch {
	case words == "":
		l.role = blank
	case ruleLine().MatchString(words):
		l.role = rule
	case head != nil && l.indent < 2:
		l.role = heading
		l.level = len(head[1])
		l.setTitle(head[2])
	case marker != "" && gap().MatchString(rest) || checkbox().MatchString(rest):
		l.role = item
		l.setTitle(rest)
		l.spellOutOptional()
	default:
		l.role = prose
	}
}

func (l *line) setTitle(words string) {
	l.title = begunBox().ReplaceAllString(strings.TrimSpace(words), "[ ]$1")
	if m := checkbox().FindStringSubmatch(l.title); m != nil {
		l.boxed = true
		l.ticked = m[1]+m[2] != ""
		l.title = strings.TrimSpace(m[3])
	}
}

// spellOutOptional puts a word in place of the star after a checkbox.
func (l *line) spellOutOptional() {
	const word = " (optional)"
	parts := optionalStar().FindStringSubmatch(l.raw)
	if parts == nil || !l.boxed {
		return
	}
	l.optional = true
	l.title = strings.TrimSpace(parts[2]) + word
	l.raw = parts[1] + " " + l.title
}
