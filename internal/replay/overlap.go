package replay

import (
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/belay-run/belay/internal/text"
)

// word keeps an identifier such as TASK_DONE whole.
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
	return float64(shared) / float64(max(len(first)+len(second)-shared, 1))
}

func words(text string) map[string]bool {
	set := map[string]bool{}
	for _, w := range word().FindAllString(norm.NFC.String(cases.Fold().String(text)), -1) {
		set[w] = true
	}
	return set
}
