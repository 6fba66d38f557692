package feedback

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/forge"
)

func TestOnlyWhatAPersonSeesIsKept(t *testing.T) {
	for source, want := range map[string]string{
		"a\u200bb\u202e \U000E0041c\ufe0f\x1b[8m\r\nd":             "ab c\nd",
		"a&#8203;b &lt;T&gt; &#xE0041;":                            "ab <T>",
		"Fix it <!-- hidden --> now":                               "Fix it  now",
		"Fix it\n\n<!--\nhidden\n\nstill hidden\n-->\n\nnow":       "Fix it\n\nnow",
		"Fix it\n\n<!-- hidden for ever":                           "Fix it",
		"<div title=\"a > hidden\">shown</div>":                    "shown",
		"![hidden](//x/hidden \"hidden\") [a](//y/hidden)[](z)":    "(an image: x) [a](y)",
		"Fix it\n\n[^x]: hidden words":                             "Fix it",
		"|a|\n|-|\n|b|hidden|":                                     "| a |\n| b |",
		"<style>\nhidden\n</style>\n\nFix <script>hidden</script>": "Fix",
		"Fix it\n\n[//]: # (hidden)":                               "Fix it",
		"```html hidden\n<!-- shown --> &lt;\n```":                 "```html\n<!-- shown --> &lt;\n```",
		"`<b>&lt;` stays":                                          "`<b>&lt;` stays",
		"# Steps\n\n1. one\n2. *two*\n   - [ ] three":              "# Steps\n\n1. one\n2. *two*\n  - [ ] three",
	} {
		if got := Rendered(source); got != want {
			t.Errorf("%q gives %q, want %q", source, got, want)
		}
	}
}

func TestNoForeignLinePassesForOneOfBelays(t *testing.T) {
	const forged = "x\u2028## forged\r## forged\n## forged"
	round := Round{
		Comments: []forge.Comment{{Author: "ann", Path: forged, Line: 7, Body: forged}},
		Failures: []Failure{{Check: forge.Check{Name: forged, Summary: forged}, Log: forged}},
	}
	message, err := round.Message()
	if err != nil || strings.Contains(message, "\n## forged") || strings.Count(message, "\n> ## forged") != 9 || !strings.Contains(message, ", line 7\n") {
		t.Errorf("the message is (%v):\n%s", err, message)
	}
}
