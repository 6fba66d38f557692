package tasklist

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/text"
)

var (
	// outlineNumber captures the number that starts a title of Kiro or OpenSpec, such as "2." or "2.1", and the rest.
	outlineNumber = text.Pattern(`^(?:\*\*)?(?:(\d+(?:\.\d+)+[a-z]?)\.?|(\d+)\.)(?:\*\*)?:?` + space + `+(.+)`)
	// groupTitle is a heading that names a part of the work, unlike "Tasks".
	groupTitle = text.Pattern(`(?i)^\W*(\d|phase\b)`)
)

// splitNumber returns the outline number of a title, or "", and the title without it.
func splitNumber(title string) (number, rest string) {
	parts := outlineNumber().FindStringSubmatch(title)
	if parts == nil {
		return "", title
	}
	return parts[1] + parts[2], parts[3]
}

// isOutline reports whether at least half of the outermost boxes are numbered.
func isOutline(lines []line) bool {
	if !slices.ContainsFunc(lines, isBox) || slices.ContainsFunc(lines, isBoxedHeading) {
		return false
	}
	boxes, _ := outermostItems(lines)
	numbered := 0
	for _, box := range boxes {
		if number, _ := splitNumber(box[0].title); number != "" {
			numbered++
		}
	}
	return numbered > 0 && 2*numbered >= len(boxes)
}

func isBoxedHeading(l line) bool { return l.role == heading && l.boxed }

// fromOutline reads a numbered checklist. Item 2.1 is a part of item 2, whether or not it is indented.
func fromOutline(lines []line) (entries []entry, passed []int) {
	boxes, passed := outermostItems(lines)
	var joined [][]line
	for _, box := range boxes {
		last := len(joined) - 1
		if last >= 0 && isPartOf(box[0], joined[last][0]) {
			joined[last] = append(slices.Clip(joined[last]), indented(box)...)
		} else {
			joined = append(joined, box)
		}
	}
	entries, unticked := itemEntries(joined)
	groups := groupNotes(lines)
	for i := range entries {
		e := &entries[i]
		e.author = tool
		e.id, e.bareTitle = splitNumber(e.Title)
		e.shortenTitle()
		e.addParagraph(groups[e.line])
	}
	followStated(entries, statedNumbers)
	return entries, slices.Sorted(slices.Values(append(passed, unticked...)))
}

// isPartOf reports whether child belongs to parent. Work that is still required stays a task if its parent is ticked.
func isPartOf(child, parent line) bool {
	if parent.ticked && !child.ticked && !child.optional {
		return false
	}
	outer, _ := splitNumber(parent.title)
	inner, _ := splitNumber(child.title)
	return outer != "" && strings.HasPrefix(inner, outer+".")
}

func indented(lines []line) []line {
	moved := slices.Clone(lines)
	for i := range moved {
		if hasText(moved[i]) {
			moved[i].raw = "  " + moved[i].raw
		}
	}
	return moved
}

// groupNotes returns, by line number, what the numbered heading or the phase above a line says of its tasks.
func groupNotes(lines []line) map[int]string {
	notes := map[int]string{}
	var note string
	var level int
	for i, l := range lines {
		switch {
		case l.role != heading:
		case groupTitle().MatchString(l.title):
			level = l.level
			note = strings.TrimSpace("Part of: " + l.title + "\n" + dedent(introduction(lines[i+1:])))
		case l.level <= level:
			note = ""
		}
		notes[l.number] = note
	}
	return notes
}

// introduction returns the lines before the first box, heading or rule.
func introduction(lines []line) []line {
	end := slices.IndexFunc(lines, func(l line) bool { return isBox(l) || l.role == heading || l.role == rule })
	if end < 0 {
		return lines
	}
	return lines[:end]
}

// shortenTitle moves a title that is too long into the description. Tools write a whole task on one line.
func (e *entry) shortenTitle() {
	const kept = 200
	if utf8.RuneCountInString(e.Title) > record.MaxTitle {
		e.Description = strings.TrimSpace(e.Title + "\n\n" + e.Description)
		e.Title = text.Line(e.Title, kept)
	}
}
