package tasklist

import (
	"strings"
	"testing"
	"time"
)

// Each of these takes minutes where the work grows with the square of the size.
func TestLargeFilesAreReadPromptly(t *testing.T) {
	const n = 400_000
	for name, c := range map[string]struct{ content, description string }{
		"margin.md":  {"- a\n" + strings.Repeat(" ", n) + "b\n  c\n", strings.Repeat(" ", n-2) + "b\nc"},
		"quotes.md":  {"- a\n" + strings.Repeat(">", n), strings.Repeat(">", n)},
		"notes.json": {`{"title":"a","notes":[` + strings.Repeat(`"b",`, n) + `"c"]}`, strings.Repeat("- b\n", n) + "- c"},
	} {
		began := time.Now()
		list, err := readNew(name, []byte(c.content), "")
		if took := time.Since(began); err != nil || list.Drafts[0].Description != c.description || took > 30*time.Second {
			t.Errorf("%s takes %s, and gives another description or the error %v", name, took, err)
		}
	}
}
