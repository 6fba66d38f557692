package tasklist

import (
	"slices"
	"strconv"
	"strings"
)

// names finds the entries that a dependency may mean.
type names struct {
	ids, titles map[string][]int
	// positions is 0 where tasks have numbers as ids: a number then never means a position.
	positions int
}

func fold(name string) string {
	return strings.ToLower(strings.TrimPrefix(strings.Join(strings.Fields(name), " "), "#"))
}

func (n names) find(name string) []int {
	name = fold(name)
	if found := n.ids[name]; found != nil {
		return found
	}
	if position, err := strconv.Atoi(name); err == nil && position >= 1 && position <= n.positions {
		return []int{position - 1}
	}
	return n.titles[name]
}

// link turns what each entry names into positions among the unfinished ones.
// A dependency on a finished task is met.
func link(entries []entry) error {
	known := names{ids: map[string][]int{}, titles: map[string][]int{}, positions: len(entries)}
	positions, open := make([]int, len(entries)), 0
	for i, e := range entries {
		if id := fold(e.id); known.ids[id] != nil {
			return at(e.line, "the id %s is also that of line %d; give each task its own", quote(e.id), entries[known.ids[id][0]].line)
		} else if id != "" {
			known.ids[id] = []int{i}
		}
		if _, err := strconv.Atoi(fold(e.id)); err == nil {
			known.positions = 0
		}
		known.titles[fold(e.Title)] = append(known.titles[fold(e.Title)], i)
		if !e.finished {
			open++
			positions[i] = open
		}
	}
	for i, e := range entries {
		on := []int{}
		for _, named := range e.after {
			parts := []string{named.text}
			if known.find(named.text) == nil {
				parts = strings.Split(named.text, ",")
			}
			for _, name := range parts {
				switch found := known.find(name); {
				case e.finished || strings.TrimSpace(name) == "":
				case len(found) == 0:
					return at(named.line, "no task of this file is %s; depend on an id, a title or, where ids are not numbers, a position from 1", quote(name))
				case len(found) > 1:
					return at(named.line, "%s is the title at lines %d and %d; give the one that is meant an id", quote(name), entries[found[0]].line, entries[found[1]].line)
				case !entries[found[0]].finished:
					on = append(on, positions[found[0]])
				}
			}
		}
		slices.Sort(on)
		entries[i].DependsOn = slices.Compact(on)
	}
	return nil
}
