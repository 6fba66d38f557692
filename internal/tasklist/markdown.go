package tasklist

import "slices"

func is(r role) func(line) bool { return func(l line) bool { return l.role == r } }

func isBox(l line) bool { return l.role == item && l.boxed }

// fromMarkdown reads a checklist if there is one, and otherwise the headings or the plain list.
func fromMarkdown(content string, format Format) (entries []entry, passed []int, err error) {
	lines, err := split(content)
	if err != nil {
		return nil, nil, err
	}
	parts, boxes := sections(lines), slices.ContainsFunc(lines, isBox)
	if format == markdown {
		switch {
		case boxes && !slices.ContainsFunc(parts, func(s []line) bool { return s[0].boxed }):
			if i := slices.IndexFunc(parts, onlyProse); i >= 0 && len(parts) > 1 {
				first := parts[i][0]
				return nil, nil, at(first.number, "%s has text and no box, so it may be a task or a note; say which are the tasks with --as headings or --as list", quote(first.title))
			}
			format = Items
		case !slices.ContainsFunc(lines, is(item)) || len(parts) > 0 && parts[0][0].boxed:
			format = Headings
		case len(parts) < 2:
			format = Items
		case slices.ContainsFunc(parts, onlyList):
			first := parts[slices.IndexFunc(parts, onlyList)][0]
			return nil, nil, at(first.number, "%s may be a task with notes, or a group of tasks; say which are the tasks with --as headings or --as list", quote(first.title))
		default:
			format = Headings
		}
	}
	if format == Items {
		entries, passed = fromItems(lines, boxes)
		return entries, passed, nil
	}
	for _, section := range parts {
		entries = append(entries, newEntry(section))
	}
	return entries, nil, nil
}

// onlyList reports a section that has a list and no words of its own.
func onlyList(section []line) bool {
	return slices.ContainsFunc(section, is(item)) && !slices.ContainsFunc(section, func(l line) bool { return l.role == prose && l.indent == 0 })
}

// onlyProse reports a section that has words of its own and no box.
func onlyProse(section []line) bool {
	return !slices.ContainsFunc(section, isBox) && slices.ContainsFunc(section, func(l line) bool { return l.role == prose || l.role == code })
}

// newEntry makes a task of a line and those that belong to it.
func newEntry(lines []line) entry {
	first, rest := lines[0], lines[1:]
	for len(rest) > 0 && rest[0].role == rule {
		rest = rest[1:]
	}
	for len(rest) > 0 && (rest[len(rest)-1].role == rule || rest[len(rest)-1].role == blank) {
		rest = rest[:len(rest)-1]
	}
	return entry{Draft: Draft{Title: first.title, Description: body(rest)}, line: first.number, finished: first.ticked}
}

// sections cuts lines at the highest level of heading that occurs twice. A heading above that is a title.
func sections(lines []line) (all [][]line) {
	var counts [7]int
	for _, l := range lines {
		if l.role == heading {
			counts[l.level]++
		}
	}
	level := slices.IndexFunc(counts[:], func(n int) bool { return n > 1 })
	if level < 0 {
		level = max(1, 2+slices.Index(counts[2:], 1))
	}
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

// fromItems makes tasks of the outermost items or, with boxes, of the outermost that have one.
func fromItems(lines []line, boxes bool) (entries []entry, passed []int) {
	for i := 0; i < len(lines); i++ {
		if lines[i].role != item {
			continue
		}
		own := lines[i : i+extent(lines[i:])]
		switch e := newEntry(own); {
		case boxes && !own[0].boxed && slices.ContainsFunc(own, isBox):
			continue // It is a group, whose boxes are tasks.
		case e.Title == "" && e.Description == "":
		case boxes && !own[0].boxed:
			passed = append(passed, e.line)
		default:
			entries = append(entries, e)
			for _, l := range own {
				if e.finished && isBox(l) && !l.ticked {
					passed = append(passed, l.number)
				}
			}
		}
		i += len(own) - 1
	}
	return entries, passed
}

// extent counts the lines of the item that lines start with: those indented
// under it, and the code and unbroken text that follow it without a margin.
func extent(lines []line) int {
	for n := 1; n < len(lines); n++ {
		switch l := lines[n]; {
		case l.role == blank || l.role == code || l.indent >= lines[0].indent+2:
		case l.role == prose && (lines[n-1].role != blank || l.indent > lines[0].indent):
		default:
			return n
		}
	}
	return len(lines)
}
