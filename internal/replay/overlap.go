package replay

import (
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/belay-run/belay/internal/text"
)

// word matches one word. An identifier such as TASK_DONE counts as one.
var word = text.Pattern(`[\pL\pM\pN]+(?:_+[\pL\pM\pN]+)*`)

// overlap is the share of the two texts' words that both have, or 0 if they have none.
func overlap(a, b string) float64 {
	first, second := words(a), words(b)
	shared := 0
	for w := range first {
		if second[w] {
			shared++
		}
	}
	total := len(first) + len(second) - shared
	return float64(shared) / float64(max(total, 1))
}

// words returns the set of words in s, ignoring case and how accents are encoded.
func words(s string) map[string]bool {
	folded := norm.NFC.String(cases.Fold().String(s))
	set := map[string]bool{}
	for _, w := range word().FindAllString(folded, -1) {
		set[w] = true
	}
	return set
}
