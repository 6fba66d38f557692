package yamlfile_test

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/yamlfile"
)

func TestWhatWouldTakeGigabytesIsRefused(t *testing.T) {
	var stairs strings.Builder
	for depth := range 200 {
		stairs.WriteString(strings.Repeat(" ", depth) + "a:\n")
	}
	for name, content := range map[string]string{
		"brackets": strings.Repeat("[", 20_000), "braces": strings.Repeat("{a: ", 5000), "dashes": strings.Repeat("- ", 10_000),
		"question marks": strings.Repeat("? ", 10_000), "indents": stairs.String(),
		"a long key": strings.Repeat("k", 20_000) + ": [" + strings.Repeat("1, ", 5000) + "]",
	} {
		if _, err := yamlfile.Parse(content); err == nil || !strings.Contains(err.Error(), "nested more than") && !strings.Contains(err.Error(), "bytes long") {
			t.Errorf("%s: got %.200v", name, err)
		}
	}
}

func TestALongFlatFileIsRead(t *testing.T) {
	content := strings.Repeat("- title: a\n  steps:\n    - [1, {b: 2}]\n  text: |\n    "+strings.Repeat("[", 100)+"\n", 500)
	if _, err := yamlfile.Parse(content); err != nil {
		t.Error(err)
	}
}
