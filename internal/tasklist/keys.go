package tasklist

import (
	"maps"
	"slices"
	"strings"

	"github.com/hbollon/go-edlib"
)

// field is what a key of YAML or JSON sets, by its documented name.
type field string

const (
	titleField        field = "title"
	descriptionField  field = "description"
	notesField        field = "notes"
	criteriaField     field = "acceptance criteria"
	testStrategyField field = "test strategy"
	designField       field = "design"
	subtasksField     field = "subtasks"
	urlField          field = "url"
	dependsOnField    field = "depends_on"
	statusField       field = "status"
	priorityField     field = "priority"
	idField           field = "id"
	numberField       field = "number"
	modelField        field = "model"
	effortField       field = "effort"
	checkField        field = "check"
)

// fields has the field that each known key sets. The keys are spelled as node.word returns them.
var fields = map[string]field{
	"title": titleField, "name": titleField, "task": titleField,
	"description": descriptionField, "desc": descriptionField, "details": descriptionField, "body": descriptionField,
	"notes": notesField, "note": notesField,
	"acceptancecriteria": criteriaField, "acceptance": criteriaField, "criteria": criteriaField,
	"teststrategy": testStrategyField, "design": designField, "subtasks": subtasksField, "url": urlField,
	"dependson": dependsOnField, "depends": dependsOnField, "dependencies": dependsOnField,
	"after": dependsOnField, "needs": dependsOnField, "blockedby": dependsOnField,
	"status": statusField, "state": statusField, "done": statusField,
	"completed": statusField, "closed": statusField, "passes": statusField,
	"priority": priorityField, "id": idField, "number": numberField,
	"model": modelField, "effort": effortField,
	"check": checkField, "checkcommand": checkField, "check.command": checkField,
}

// readingOrder is the order of the parts of a description. Tools write their keys in any order.
var readingOrder = []string{"description", "body", "details", "design", "acceptancecriteria", "teststrategy", "subtasks", "notes", "url"}

// inReadingOrder returns a mapping with its keys in that order, after all others.
func (n node) inReadingOrder() node {
	indexes := make([]int, len(n.keys))
	for i := range indexes {
		indexes[i] = i
	}
	rank := func(i int) int { return slices.Index(readingOrder, n.keys[i].word()) }
	slices.SortStableFunc(indexes, func(a, b int) int { return rank(a) - rank(b) })
	sorted := node{kind: n.kind, line: n.line, text: n.text}
	for _, i := range indexes {
		sorted.keys = append(sorted.keys, n.keys[i])
		sorted.values = append(sorted.values, n.values[i])
	}
	return sorted
}

// isSingle reports whether only one key of a task may set f.
func (f field) isSingle() bool {
	return f == titleField || f == checkField
}

// authorOf tells who wrote a task by the keys that only a tool writes.
func authorOf(item node) author {
	switch {
	case item.has("issuetype") || item.has("number"):
		return tracker
	case item.has("passes") || item.has("teststrategy") || item.has("attempts"):
		return tool
	}
	return person
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "", "'", "")

// word returns a key or a status in lower case and without separators, so that Depends-On matches depends_on.
func (n node) word() string { return separators.Replace(strings.ToLower(n.text)) }

// get returns the value of a mapping's key.
func (n node) get(word string) (node, bool) {
	if i := slices.IndexFunc(n.keys, func(key node) bool { return key.word() == word }); i >= 0 {
		return n.values[i], true
	}
	return node{}, false
}

func (n node) has(word string) bool {
	_, found := n.get(word)
	return found
}

// ordinaryWords are a letter away from a known key, and mean something else.
var ordinaryWords = []string{"mode", "stage", "stats", "closes", "closer", "nodes", "alter"}

// misspelled returns the known key that an unknown one is a slip of, or "".
func misspelled(word string) string {
	// Many words are close to a short key, and few to a long one.
	const short, long = 4, 10
	if word == "" || slices.Contains(ordinaryWords, word) {
		return ""
	}
	for _, known := range slices.Sorted(maps.Keys(fields)) {
		slips := 1
		if len(known) >= long {
			slips = 2
		}
		if len(known) <= short || len(word) > len(known)+slips {
			continue
		}
		// With another first letter it is another word, as votes is to notes.
		if len(word) == len(known) && word[1:] == known[1:] {
			continue
		}
		if edlib.OSADamerauLevenshteinDistance(word, known) <= slips {
			return known
		}
	}
	return ""
}
