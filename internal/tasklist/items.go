package tasklist

import "slices"

// fromItems makes tasks of the outermost items.
func fromItems(lines []line) (entries []entry, passed []int) {
	items, passed := outermostItems(lines)
	entries, unticked := itemEntries(items)
	return entries, slices.Sorted(slices.Values(append(passed, unticked...)))
}

// outermostItems returns the lines of each outermost item. In a checklist, those
// are the outermost that have a checkbox, and passed has the numbers of the others.
func outermostItems(lines []line) (items [][]line, passed []int) {
	checklist := slices.ContainsFunc(lines, isBox)
	for i := 0; i < len(lines); i++ {
		if lines[i].role != item {
			continue
		}
		own := lines[i : i+itemLength(lines[i:])]
		lacksBox := checklist && !own[0].boxed
		if lacksBox && slices.ContainsFunc(own, isBox) {
			continue // It is a group: the boxes inside it are the tasks.
		}
		i += len(own) - 1
		e := newEntry(own)
		switch {
		case e.Title == "" && e.Description == "":
		case lacksBox:
			passed = append(passed, e.line)
		default:
			items = append(items, own)
		}
	}
	return items, passed
}

// itemEntries makes a task of each item. It also returns the numbers of the empty boxes under ticked ones.
func itemEntries(items [][]line) (entries []entry, unticked []int) {
	for _, own := range items {
		e := newEntry(own)
		entries = append(entries, e)
		if e.finished {
			unticked = append(unticked, untickedBoxes(own)...)
		}
	}
	return entries, unticked
}

// untickedBoxes returns the numbers of the lines that have an empty checkbox.
func untickedBoxes(lines []line) (numbers []int) {
	for _, l := range lines {
		if isBox(l) && !l.ticked {
			numbers = append(numbers, l.number)
		}
	}
	return numbers
}

// itemLength counts the lines of the item that lines start with: those indented
// under it, and any code or unbroken prose that follows it without being indented.
func itemLength(lines []line) int {
	indent := lines[0].indent
	for n := 1; n < len(lines); n++ {
		l := lines[n]
		nested := l.role == blank || l.role == code || l.indent >= indent+2
		runsOn := l.role == prose && (lines[n-1].role != blank || l.indent > indent)
		if !nested && !runsOn {
			return n
		}
	}
	return len(lines)
}
