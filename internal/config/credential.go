package config

import (
	"slices"

	"github.com/belay-run/belay/internal/text"
)

// literal is a value that is typed out: no variable, substitution or next flag.
const literal = `["']?([^\s$"'\\\x60<|;&-][^\s"']*)`

var (
	// plainly are credentials wherever they stand.
	plainly = text.Pattern(`(?i)https?://[^/\s@]+@|hooks\.slack\.com/\w|/api/webhooks/\w|` +
		`(password|passwd|[_?&-](key|token|secret))=["']?[^\s$"']|` +
		`\bcurl\b(.|\\\n)*\s(-[a-z]*u\s*|--(proxy-)?user[\s=]+)["']?([^\s:$"'][^\s:]*:["']?([^$"']|$)|\S+:[^\s$"'])`)
	// named is a literal after a secret's name: in an assignment, a flag or a header.
	named = text.Pattern(`(?i)(?:(?:token|secret|apikey)=|` +
		`(?:^|\s)--?[\w-]*(?:token|secret|password|passwd|(?:api|access|secret)[_-]?key)[ \t]+|` +
		`\bbearer[ \t]+|(?:authorization:|auth\w*=)[ \t"']*(?:basic|token)[ \t]+|(?:api-?key|-token):[ \t]*)` + literal)
	ordinaryWord = text.Pattern(`^\pL\p{Ll}{0,14}[.,;:!?)\x60]*$`)
)

// holdsCredential finds what masking passes over. The goal is prose, where an
// ordinary word may follow a secret's name.
func holdsCredential(v Value) bool {
	return plainly().MatchString(v.Value) || slices.ContainsFunc(named().FindAllStringSubmatch(v.Value, -1), func(match []string) bool {
		return v.Key != Goal || !ordinaryWord().MatchString(match[1])
	})
}
