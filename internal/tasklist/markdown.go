package tasklist

import (
	"slices"

	"github.com/belay-run/belay/internal/text"
)

// specPath matches where OpenSpec and Kiro keep a checklist. A section of plain text there is a note, and never a task.
var specPath = text.Pattern(`(?i)(^|/)(openspec|\.kiro)/.*/tasks\.md$`)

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

// readMarkdown reads the file as one task, or its list items or headings as tasks.
func (f *File) readMarkdown(content string, format Format) error {
	if front, body, isTask := splitTaskFile(content); isTask && format == markdown {
		return f.readTaskFile(front, body)
	}
	lines, err := parseLines(content)
	if err != nil {
		return err
	}
	switch {
	case format == markdown && isSpecKit(lines):
		f.entries, f.passed = fromSpecKit(lines)
	case format == markdown && isOutline(lines):
		f.entries, f.passed = fromOutline(lines)
	case format == markdown && specPath().MatchString(f.name) && slices.ContainsFunc(lines, isBox):
		f.entries, f.passed = fromItems(lines)
	default:
		f.entries, f.passed, err = fromPlainMarkdown(lines, format)
	}
	return err
}

// fromPlainMarkdown also returns the lines for List.Passed.
func fromPlainMarkdown(lines []line, format Format) (entries []entry, passed []int, err error) {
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
