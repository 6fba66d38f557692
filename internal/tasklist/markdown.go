package tasklist

import "slices"

func isItem(l line) bool { return l.role == item }

func isBox(l line) bool { return l.role == item && l.boxed }

// section is a heading, and the lines under it.
type section []line

func (s section) hasBoxedHeading() bool { return s[0].boxed }

// isOnlyList reports whether s has a list and no unindented prose.
func (s section) isOnlyList() bool {
	hasProse := slices.ContainsFunc(s, func(l line) bool { return l.role == prose && l.indent == 0 })
	return !hasProse && slices.ContainsFunc(s, isItem)
}

// isOnlyText reports whether s has prose or code, and no item with a checkbox.
func (s section) isOnlyText() bool {
	hasWords := slices.ContainsFunc(s, func(l line) bool { return l.role == prose || l.role == code })
	return hasWords && !slices.ContainsFunc(s, isBox)
}

// fromMarkdown reads list items or headings as tasks. It also returns the lines for List.Passed.
func fromMarkdown(content string, format Format) (entries []entry, passed []int, err error) {
	lines, err := parseLines(content)
	if err != nil {
		return nil, nil, err
	}
	sections := splitSections(lines)
	if format == markdown {
		format, err = itemsOrHeadings(lines, sections)
		if err != nil {
			return nil, nil, err
		}
	}
	if format == Items {
		entries, passed = fromItems(lines)
		return entries, passed, nil
	}
	for _, s := range sections {
		entries = append(entries, newEntry(s))
	}
	return entries, nil, nil
}

// itemsOrHeadings decides which of the two are the tasks, and refuses a file that could mean either.
func itemsOrHeadings(lines []line, sections []section) (Format, error) {
	if slices.ContainsFunc(lines, isBox) && !slices.ContainsFunc(sections, section.hasBoxedHeading) {
		if i := slices.IndexFunc(sections, section.isOnlyText); i >= 0 && len(sections) > 1 {
			return "", ambiguous(sections[i], "has text and no box, so it may be a task or a note")
		}
		return Items, nil
	}
	if !slices.ContainsFunc(lines, isItem) || len(sections) > 0 && sections[0].hasBoxedHeading() {
		return Headings, nil
	}
	if len(sections) < 2 {
		return Items, nil
	}
	if i := slices.IndexFunc(sections, section.isOnlyList); i >= 0 {
		return "", ambiguous(sections[i], "may be a task with notes, or a group of tasks")
	}
	return Headings, nil
}

func ambiguous(s section, why string) error {
	return errorAt(s[0].number, "%s %s; say which are the tasks with --as headings or --as list", quote(s[0].title), why)
}

// newEntry makes a task whose title is the first line, and whose description is the rest.
func newEntry(lines []line) entry {
	first, rest := lines[0], lines[1:]
	for len(rest) > 0 && rest[0].role == rule {
		rest = rest[1:]
	}
	for len(rest) > 0 && (rest[len(rest)-1].role == rule || rest[len(rest)-1].role == blank) {
		rest = rest[:len(rest)-1]
	}
	draft := Draft{Title: first.title, Description: dedent(rest)}
	return entry{Draft: draft, line: first.number, finished: first.ticked}
}

// sectionLevel returns the highest level of heading that occurs twice; a heading above it is the file's title.
// If no level does, it returns the highest one in use below level 1, or else 1.
func sectionLevel(lines []line) int {
	var counts [7]int
	for _, l := range lines {
		if l.role == heading {
			counts[l.level]++
		}
	}
	if level := slices.IndexFunc(counts[:], func(n int) bool { return n > 1 }); level >= 0 {
		return level
	}
	for level := 2; level < len(counts); level++ {
		if counts[level] > 0 {
			return level
		}
	}
	return 1
}

// splitSections cuts lines at the headings of sectionLevel.
func splitSections(lines []line) (all []section) {
	level := sectionLevel(lines)
	for i, l := range lines {
		if l.role == heading && l.level == level {
			end := i + 1
			for end < len(lines) && (lines[end].role != heading || lines[end].level > level) {
				end++
			}
			all = append(all, lines[i:end])
		}
	}
	return all
}

// fromItems makes tasks of the outermost items or, in a checklist, of the outermost that have a checkbox.
func fromItems(lines []line) (entries []entry, passed []int) {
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
		if e.Title == "" && e.Description == "" {
			continue
		}
		if lacksBox {
			passed = append(passed, e.line)
			continue
		}
		entries = append(entries, e)
		if e.finished {
			passed = append(passed, untickedBoxes(own)...)
		}
	}
	return entries, passed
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
