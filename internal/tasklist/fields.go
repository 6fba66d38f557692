package tasklist

import (
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/task"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// word is a key or a status, whatever its case and its separators.
func (n node) word() string { return separators.Replace(strings.ToLower(n.text)) }

func (n node) get(word string) (node, bool) {
	if i := slices.IndexFunc(n.keys, func(key node) bool { return key.word() == word }); i >= 0 {
		return n.values[i], true
	}
	return node{}, false
}

// scalars reads one value, or a list of them.
func (n node) scalars() ([]node, error) {
	values := []node{n}
	if n.kind == sequence {
		values = n.values
	}
	for _, value := range values {
		if value.kind == sequence || value.kind == mapping {
			return nil, at(value.line, "expected text; put text that has a colon or brackets in quotes")
		}
	}
	return values, nil
}

// fromDocuments reads documents that are each a list of tasks, one under "tasks", or one task.
func fromDocuments(documents []node, err error) (entries []entry, _ error) {
	if err != nil {
		return nil, err
	}
	for _, document := range documents {
		items := []node{document}
		if under, ok := document.get("tasks"); ok {
			document = under
			items = nil
		}
		switch {
		case document.kind == null || document.kind == sequence:
			items = document.values
		case document.kind == scalar || items == nil:
			return nil, at(document.line, "expected a list of tasks, alone or under the key tasks")
		}
		for _, item := range items {
			if item.kind == null {
				continue
			}
			e, err := fromItem(item)
			if err != nil {
				return nil, err
			}
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// field is the usual name of what a key sets, or "".
func field(word string) string {
	switch word {
	case "title", "name", "task":
		return "title"
	case "description", "desc", "details", "body":
		return "description"
	case "notes", "note":
		return "notes"
	case "dependson", "depends", "dependencies", "after", "needs":
		return "depends_on"
	case "status", "done", "completed":
		return "status"
	case "priority", "id":
		return word
	}
	return ""
}

func fromItem(item node) (e entry, err error) {
	e.line, e.Title = item.line, strings.TrimSpace(item.text)
	if item.kind == sequence {
		return e, at(item.line, "a task is a title, or keys and values; put a title that has brackets in quotes")
	}
	// What belay prints has a task's history too, and notes that are not the author's.
	_, printed := item.get("attempts")
	seen := map[string]bool{}
	for i, key := range item.keys {
		name := field(key.word())
		switch {
		case printed && (name == "" || name == "notes"):
			continue
		case name == "":
			return e, at(key.line, "unknown key %s; use title, description, priority, depends_on, id or status, and put a title that has a colon in quotes", quote(key.text))
		case seen[name]:
			return e, at(key.line, "the task has its %s twice; remove one", name)
		}
		seen[name] = true
		if err := e.set(name, item.values[i]); err != nil {
			return e, err
		}
	}
	return e, nil
}

func (e *entry) set(name string, value node) error {
	values, err := value.scalars()
	if err != nil || value.kind == null {
		return err
	}
	content := strings.TrimSpace(value.text)
	switch {
	case name == "depends_on":
		e.after = values
	case name == "description" || name == "notes":
		var added strings.Builder
		added.WriteString(strings.TrimRight(value.text, " \t\n"))
		for _, point := range value.values {
			added.WriteString("- " + point.text + "\n")
		}
		e.Description = strings.Trim(e.Description+"\n\n"+added.String(), "\n")
	case value.kind == sequence:
		return at(value.line, "the %s must be one value; put text that has brackets in quotes", name)
	case content == "":
	case name == "title":
		e.Title = content
	case name == "id":
		e.id = content
	case name == "priority":
		priority, err := strconv.Atoi(strings.TrimSuffix(content, ".0"))
		if e.Priority = &priority; err != nil {
			return at(value.line, "the priority %s is not a whole number; use 0 (first) to %d", quote(content), task.MaxPriority)
		}
	default:
		e.finished = slices.Contains([]string{"done", "skipped", "completed", "closed", "true", "yes"}, value.word())
		if !e.finished && !slices.Contains([]string{"pending", "inprogress", "failed", "todo", "open", "false", "no"}, value.word()) {
			return at(value.line, "unknown status %s; use pending or done", quote(content))
		}
	}
	return nil
}
