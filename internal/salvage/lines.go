package salvage

import "strings"

// HasEdit reports whether current has every line that edited added to base or,
// if it added none, lacks every line that it removed. Spacing does not count,
// unless spacing, order and repetition are all that the edit changed.
func HasEdit(current, base, edited string) bool {
	now, was, want := countLines(current), countLines(base), countLines(edited)
	added, gained := false, false
	for line, n := range want {
		if n > was[line] {
			if now[line] == 0 {
				return false
			}
			added = true
			gained = gained || now[line] > was[line]
		}
	}
	if added {
		// Lines that base had already prove nothing by being there.
		return gained
	}
	removed := false
	for line := range was {
		if want[line] == 0 {
			if now[line] > 0 {
				return false
			}
			removed = true
		}
	}
	return removed || hasLayout(current, base, edited)
}

// hasLayout detects an edit that changed only spacing or order. It reports whether current has a pair of adjacent
// lines that the edit created or, if the edit created none, lacks a pair that it removed.
func hasLayout(current, base, edited string) bool {
	now, was, want := countPairs(current), countPairs(base), countPairs(edited)
	joined := false
	for pair, n := range want {
		if n > was[pair] {
			if now[pair] > was[pair] {
				return true
			}
			joined = true
		}
	}
	for pair, n := range was {
		if !joined && want[pair] < n && now[pair] < n {
			return true
		}
	}
	return base == edited
}

// countLines counts the lines that are not blank, without their spacing.
func countLines(s string) map[string]int {
	lines := map[string]int{}
	for line := range strings.Lines(s) {
		lines[strings.Join(strings.Fields(line), "")]++
	}
	delete(lines, "")
	return lines
}

// countPairs counts each line, byte for byte, with the one before it.
func countPairs(s string) map[[2]string]int {
	pairs, previous := map[[2]string]int{}, ""
	for line := range strings.Lines(s) {
		pairs[[2]string{previous, line}]++
		previous = line
	}
	return pairs
}
