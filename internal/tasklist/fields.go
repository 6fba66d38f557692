package tasklist

import (
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/record"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// word returns a key or a status in lower case and without separators, so that Depends-On matches depends_on.
func (n node) word() string { return separators.Replace(strings.ToLower(n.text)) }

// get returns the value of a mapping's key.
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
			return nil, errorAt(value.line, "expected text; put text that has a colon or brackets in quotes")
		}
	}
	return values, nil
}

// fromDocuments parses YAML or JSON, and reads the tasks of each document in it.
func fromDocuments(content string, parse func(string) ([]node, error)) ([]entry, error) {
	documents, err := parse(content)
	if err != nil {
		return nil, err
	}
	var entries []entry
	for _, document := range documents {
		items, err := taskNodes(document)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if item.kind == null {
				continue
			}
			e, err := fromNode(item)
			if err != nil {
				return nil, err
			}
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// taskNodes returns the tasks of a document that is a list of them, has a list under "tasks", or is one task.
func taskNodes(document node) ([]node, error) {
	list := document
	if under, ok := document.get("tasks"); ok {
		list = under
	} else if document.kind == mapping {
		return []node{document}, nil
	}
	if list.kind != null && list.kind != sequence {
		return nil, errorAt(list.line, "expected a list of tasks, alone or under the key tasks")
	}
	return list.values, nil
}

// fieldName returns the documented name of the field that a key sets, or "".
func fieldName(word string) string {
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
	case "check", "checkcommand", "check.command":
		return "check"
	case "priority", "id", "model", "effort":
		return word
	}
	return ""
}

// fromNode reads one task: a bare title, or a mapping.
func fromNode(item node) (entry, error) {
	e := entry{Draft: Draft{Title: strings.TrimSpace(item.text)}, line: item.line}
	if item.kind == sequence {
		return e, errorAt(item.line, "a task is a title, or keys and values; put a title that has brackets in quotes")
	}
	// The output of belay task list --json also has each task's history and belay's own notes. Both are skipped.
	_, exported := item.get("attempts")
	seen := map[string]bool{}
	for i, key := range item.keys {
		name := fieldName(key.word())
		switch {
		case exported && key.word() == "settings":
			if err := e.setExported(item.values[i]); err != nil {
				return e, err
			}
			continue
		case exported && (name == "" || name == "notes"):
			continue
		case name == "":
			return e, errorAt(key.line, "unknown key %s; use title, description, priority, depends_on, model, effort, check, id or status, "+
				"and put a title that has a colon in quotes", quote(key.text))
		case seen[name]:
			return e, errorAt(key.line, "the task has its %s twice; remove one", name)
		}
		seen[name] = true
		if err := e.set(name, item.values[i]); err != nil {
			return e, err
		}
	}
	return e, nil
}

// set stores value in the field that fieldName calls name. An empty value changes nothing.
func (e *entry) set(name string, value node) error {
	values, err := value.scalars()
	if err != nil || value.kind == null {
		return err
	}
	content := strings.TrimSpace(value.text)
	switch {
	case name == "depends_on":
		e.dependencies = values
	case name == "description" || name == "notes":
		e.appendDescription(value)
	case value.kind == sequence:
		return errorAt(value.line, "the %s must be one value; put text that has brackets in quotes", name)
	case content == "":
	case name == "title":
		e.Title = content
	case name == "id":
		e.id = content
	case name == "priority":
		priority, err := strconv.Atoi(strings.TrimSuffix(content, ".0"))
		if err != nil {
			return errorAt(value.line, "the priority %s is not a whole number; use 0 (first) to %d", quote(content), record.MaxPriority)
		}
		e.Priority = &priority
	case name == "status":
		return e.setStatus(value)
	default:
		changes, err := config.Parse(map[config.Name]string{ownSettings[name]: content})
		if err != nil {
			return errorAt(value.line, "%v", err)
		}
		e.Settings = append(e.Settings, changes...)
	}
	return nil
}

// ownSettings are the fields that give a task a setting of its own.
var ownSettings = map[string]config.Name{"model": config.Model, "effort": config.Effort, "check": config.CheckCommand}

// setExported takes those fields from the settings of an exported task. The model of one with its own provider is of no use to another.
func (e *entry) setExported(settings node) error {
	_, otherAgent := settings.get("provider")
	for i, key := range settings.keys {
		if name := fieldName(key.word()); ownSettings[name] != "" && (name == "check" || !otherAgent) {
			if err := e.set(name, settings.values[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendDescription adds a text as a new paragraph, or a list as bullet points.
func (e *entry) appendDescription(value node) {
	var added strings.Builder
	added.WriteString(strings.TrimRight(value.text, " \t\n"))
	for _, point := range value.values {
		added.WriteString("- " + point.text + "\n")
	}
	e.Description = strings.Trim(e.Description+"\n\n"+added.String(), "\n")
}

func (e *entry) setStatus(value node) error {
	switch value.word() {
	case "done", "skipped", "completed", "closed", "true", "yes":
		e.finished = true
	case "pending", "inprogress", "failed", "todo", "open", "false", "no":
		e.finished = false
	default:
		return errorAt(value.line, "unknown status %s; use pending or done", quote(strings.TrimSpace(value.text)))
	}
	return nil
}
