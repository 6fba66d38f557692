package tasklist

import (
	"slices"
	"strings"
)

func commonPrefix(a, b string) string {
	for i, r := range a {
		if !strings.HasPrefix(b[i:], string(r)) {
			return a[:i]
		}
	}
	return a
}

// commonMargin returns the white space that all lines start with, blank ones aside.
func commonMargin(lines []line) string {
	first := slices.IndexFunc(lines, hasText)
	if first < 0 {
		return ""
	}
	common := margin(lines[first].raw)
	for _, l := range lines[first+1:] {
		if hasText(l) {
			common = commonPrefix(common, l.raw)
		}
	}
	return common
}

func hasText(l line) bool { return strings.TrimSpace(l.raw) != "" }

// dedent joins lines, without the margin that they share.
func dedent(lines []line) string {
	common := commonMargin(lines)
	var b strings.Builder
	for _, l := range lines {
		if l.role != code {
			l.raw = strings.TrimRight(l.raw, " \t")
		}
		b.WriteString(strings.TrimPrefix(l.raw, common) + "\n")
	}
	return strings.Trim(b.String(), "\n")
}
