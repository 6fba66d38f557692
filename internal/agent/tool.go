package agent

import (
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// MaxResult is about the most that a tool tells a model at once.
const MaxResult = 24 << 10

// Numbered is a tool's view of a file: its lines from first on, each after its number.
func Numbered(content string, first int) string {
	var out strings.Builder
	n := 0
	for line := range strings.Lines(strings.ToValidUTF8(content, "\uFFFD")) {
		if n++; out.Len() > MaxResult {
			return out.String() + fmt.Sprintf("(more from line %d)", n)
		} else if n >= first {
			fmt.Fprintf(&out, "%d\t%s\n", n, text.Head(strings.TrimSuffix(line, "\n"), MaxResult))
		}
	}
	return out.String()
}
