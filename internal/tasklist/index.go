package tasklist

import (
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

// newIndex refuses a person's entries that share an id. Of a tool's, the id means the last.
func newIndex(entries []entry) (index, error) {
	x := index{entries: entries, byID: map[string]int{}, byTitle: map[string][]int{}}
	for i, e := range entries {
		id := normalize(e.id)
		if other, taken := x.byID[id]; taken && e.author == person {
			return x, errorAt(e.line, "the id %s is also that of line %d; give each task its own", quote(e.id), entries[other].line)
		}
		if id != "" {
			x.byID[id] = i
		}
		if isNumber(id) {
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
