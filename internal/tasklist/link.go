package tasklist

import (
	"slices"
	"strconv"
	"strings"
)

// index finds the entries that the name in a dependency may mean.
type index struct {
	entries []entry
	// byID and byTitle map a normalized name to indexes of entries.
	byID    map[string]int
	byTitle map[string][]int
	// numericIDs is true if any id is a number. A number then never means a position.
	numericIDs bool
}

// normalize drops a name's case, extra spaces and leading #.
func normalize(name string) string {
	return strings.ToLower(strings.TrimPrefix(strings.Join(strings.Fields(name), " "), "#"))
}

// newIndex refuses entries that share an id.
func newIndex(entries []entry) (index, error) {
	x := index{entries: entries, byID: map[string]int{}, byTitle: map[string][]int{}}
	for i, e := range entries {
		id := normalize(e.id)
		if other, taken := x.byID[id]; taken {
			return x, errorAt(e.line, "the id %s is also that of line %d; give each task its own", quote(e.id), entries[other].line)
		}
		if id != "" {
			x.byID[id] = i
		}
		if _, err := strconv.Atoi(id); err == nil {
			x.numericIDs = true
		}
		title := normalize(e.Title)
		x.byTitle[title] = append(x.byTitle[title], i)
	}
	return x, nil
}

// find tries name as an id, then as a position, then as a title.
func (x index) find(name string) []int {
	name = normalize(name)
	if i, ok := x.byID[name]; ok {
		return []int{i}
	}
	position, err := strconv.Atoi(name)
	if err == nil && !x.numericIDs && position >= 1 && position <= len(x.entries) {
		return []int{position - 1}
	}
	return x.byTitle[name]
}

// resolve returns the indexes of the entries that a dependency names: one name, or several with commas between.
func (x index) resolve(dependency node) ([]int, error) {
	names := []string{dependency.text}
	if x.find(dependency.text) == nil {
		names = strings.Split(dependency.text, ",")
	}
	var indexes []int
	for _, name := range names {
		if strings.TrimSpace(name) == "" {
			continue
		}
		found := x.find(name)
		if len(found) == 0 {
			return nil, errorAt(dependency.line, "no task of this file is %s; "+
				"depend on an id, a title or, where ids are not numbers, a position from 1", quote(name))
		}
		if len(found) > 1 {
			return nil, errorAt(dependency.line, "%s is the title at lines %d and %d; give the one that is meant an id",
				quote(name), x.entries[found[0]].line, x.entries[found[1]].line)
		}
		indexes = append(indexes, found[0])
	}
	return indexes, nil
}

// link sets DependsOn of each unfinished entry to positions among the unfinished ones.
// A dependency on a finished task is already met, and is dropped.
func link(entries []entry) error {
	x, err := newIndex(entries)
	if err != nil {
		return err
	}
	positions := make([]int, len(entries))
	unfinished := 0
	for i, e := range entries {
		if !e.finished {
			unfinished++
			positions[i] = unfinished
		}
	}
	for i, e := range entries {
		if e.finished {
			continue
		}
		dependsOn := []int{}
		for _, dependency := range e.dependencies {
			found, err := x.resolve(dependency)
			if err != nil {
				return err
			}
			for _, other := range found {
				if !entries[other].finished {
					dependsOn = append(dependsOn, positions[other])
				}
			}
		}
		slices.Sort(dependsOn)
		entries[i].DependsOn = slices.Compact(dependsOn)
	}
	return nil
}
