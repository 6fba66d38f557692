// Package text shapes words that came from users, agents and git for display.
package text

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/text/encoding"
	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Count is "1 commit" or "2 commits".
func Count(n int, noun string) string { return english.Plural(n, noun, "") }

// Safe replaces what a terminal would obey with escapes that it shows.
// Newlines and tabs stay.
func Safe(s string) string {
	var b strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Line is s on one safe line of at most limit characters.
func Line(s string, limit int) string {
	var runes []rune
	for word := range strings.FieldsSeq(s) {
		if len(runes) > 0 {
			runes = append(runes, ' ')
		}
		runes = append(runes, []rune(Safe(Head(word, 8*limit)))...)
		if len(runes) > limit {
			break
		}
	}
	if len(runes) <= limit {
		return string(runes)
	}
	return string(runes[:limit-1]) + "…"
}

// Head is at most the first limit bytes of s, cut between characters.
func Head(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "")
}

// Tail is at most the last limit bytes of s, marked where it was cut.
func Tail(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return "…" + strings.ToValidUTF8(s[len(s)-limit:], "")
}

// LastLine is the last line of s that is not blank.
func LastLine(s string) string {
	s = strings.TrimSpace(s)
	return strings.TrimSpace(s[strings.LastIndexByte(s, '\n')+1:])
}

// Path quotes a file name that would not read as one name on one line.
func Path(name string) string {
	odd := func(r rune) bool { return !unicode.IsPrint(r) || r == '"' }
	if !utf8.ValidString(name) || strings.ContainsFunc(name, odd) || strings.TrimSpace(name) != name {
		return strconv.Quote(name)
	}
	return name
}

// Paths names the first few of total paths: "a.go, b.go, c.md and 2 more".
func Paths(names []string, total int) string {
	const few = 3
	shown := make([]string, min(len(names), few))
	for i := range shown {
		shown[i] = Path(names[i])
	}
	if total > len(shown) {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), total-len(shown))
	}
	return strings.Join(shown, ", ")
}

// Decode reads a file as editors save it: UTF-8 or UTF-16 with a byte order
// mark, and either line ending.
func Decode(data []byte) (string, error) {
	decoded, _, err := transform.Bytes(xunicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return "", fmt.Errorf("it is not UTF-8 text; save it as UTF-8: %w", err)
	}
	return strings.ReplaceAll(string(decoded), "\r\n", "\n"), nil
}

// Names is like Paths, for a complete list of raw paths.
func Names(paths []Raw) string { return Paths(Convert[string](paths), len(paths)) }

// Code is s as one line of Markdown code, in which nothing is markup, a link or a mention.
func Code(s string, limit int) string {
	if s = Line(strings.ReplaceAll(s, "`", "'"), limit); s == "" {
		return ""
	}
	return "`" + s + "`"
}

// ShellWord is s as one word of a shell command, in which nothing expands.
func ShellWord(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// ShellLine is a command line that stands for words, and quotes only where it must.
func ShellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		plain := func(r rune) bool {
			return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) || strings.ContainsRune("_-./:=@+,", r)
		}
		quoted[i] = word
		if word == "" || strings.TrimFunc(word, plain) != "" {
			quoted[i] = ShellWord(word)
		}
	}
	return strings.Join(quoted, " ")
}

// Pattern compiles a regular expression when it is first used. belay starts at every hook and push, and most starts use none.
func Pattern(source string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
}

// Excerpt is s with at most the given number of its lines: the first, which says what follows, and the last ones.
func Excerpt(s string, most int) string {
	const longest = 1000
	lines := strings.Split(strings.TrimSpace(s), "\n")
	if left := len(lines) - most; left > 0 {
		lines = slices.Concat(lines[:1], []string{"[" + Count(left, "line") + " left out]"}, lines[left+1:])
	}
	for i, line := range lines {
		if len(line) > longest {
			lines[i] = Head(line, longest) + "…"
		}
	}
	return strings.Join(lines, "\n")
}

// CodeBlock is s as a fenced block of Markdown code, each line of which starts with indent. Nothing in s can end the block.
func CodeBlock(s, indent string) string {
	s, fence := Safe(s), "```"
	for strings.Contains(s, fence) {
		fence += "`"
	}
	return indent + strings.ReplaceAll(fence+"text\n"+s+"\n"+fence, "\n", "\n"+indent) + "\n"
}
