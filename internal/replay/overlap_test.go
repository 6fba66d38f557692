package replay

import "testing"

func TestOverlap(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want float64
	}{
		{"Fixed the parser.", "the PARSER: fixed, _fixed_!", 1},
		{"one two three", "two three four", 0.5},
		{"Straße café", "STRASSE cafe\u0301", 1},
		{"TASK_DONE", "TASK_FAILED", 0},
		{"words", "", 0},
		{"", "...", 0},
	} {
		if got, back := overlap(c.a, c.b), overlap(c.b, c.a); got != c.want || back != c.want {
			t.Errorf("%q and %q overlap by %g and %g, want %g", c.a, c.b, got, back, c.want)
		}
	}
}
