package tasklist

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/record"
)

// scalars reads one value, or a list of them.
func (n node) scalars() ([]node, error) {
	for _, value := range n.items() {
		if value.kind == sequence || value.kind == mapping {
			return nil, errorAt(value.line, "expected text; put text that has a colon or brackets in quotes")
		}
	}
	return n.items(), nil
}

// items returns the values of a list, or else n alone.
func (n node) items() []node {
	if n.kind == sequence {
		return n.values
	}
	return []node{n}
}

// textAt returns the text of a mapping's key, or "".
func (n node) textAt(word string) string {
	value, _ := n.get(word)
	return value.text
}

// namedPriorities put a medium task level with one that has no priority.
var namedPriorities = map[string]int{
	"critical": record.DefaultPriority - 75,
	"urgent":   record.DefaultPriority - 75,
	"high":     record.DefaultPriority - 50,
	"medium":   record.DefaultPriority,
	"normal":   record.DefaultPriority,
	"low":      record.DefaultPriority + 50,
}

func (e *entry) setPriority(value node) error {
	if priority, named := namedPriorities[value.word()]; named {
		e.Priority = &priority
		return nil
	}
	content := strings.TrimSpace(value.text)
	// Trackers write P1 for 1, and spreadsheets 1.0.
	digits := strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(content), "p"), ".0")
	priority, err := strconv.Atoi(digits)
	if err != nil {
		advice := fmt.Sprintf("use 0 (first) to %d, or high, medium or low", record.MaxPriority)
		return e.cannotUse(value.line, "the priority "+quote(content)+" is not a whole number", advice, "the task gets the default")
	}
	e.Priority = &priority
	return nil
}

// setStatus reads one of a task's statuses. The task is finished if any of them says so.
func (e *entry) setStatus(value node) error {
	switch value.word() {
	case "done", "skipped", "completed", "complete", "closed", "true", "yes",
		"cancelled", "canceled", "tombstone", "wontdo", "wontfix", "merged":
		e.finished = true
	case "pending", "inprogress", "failed", "todo", "open", "false", "no":
	default:
		return e.cannotUse(value.line, "unknown status "+quote(strings.TrimSpace(value.text)), "use pending or done", "the task counts as unfinished")
	}
	return nil
}

// addDependencies reads names, and the links that a tracker keeps between tasks. Of those, only a link that blocks is a dependency.
func (e *entry) addDependencies(value node) error {
	// GitHub puts a list under "nodes", beside its length.
	if nodes, found := value.get("nodes"); found {
		value = nodes
	}
	for _, item := range value.items() {
		target := cmp.Or(item.textAt("dependsonid"), item.textAt("number"), item.textAt("id"))
		if target == "" {
			names, err := item.scalars()
			if err != nil {
				return err
			}
			e.dependencies = append(e.dependencies, names...)
			continue
		}
		relation := cmp.Or(item.textAt("dependencytype"), item.textAt("type"), "blocks")
		if strings.EqualFold(relation, "blocks") {
			e.dependencies = append(e.dependencies, node{kind: scalar, line: item.line, text: target})
		}
	}
	return nil
}

// addText adds a text to the description as a new paragraph, or a list as bullet points.
func (e *entry) addText(value node) error {
	// In a person's YAML, a mapping here is text with a colon that lacks its quotes.
	if _, err := value.scalars(); err != nil && e.author == person {
		return err
	}
	e.addParagraph(outline(value))
	return nil
}

// addSection adds text to the description, under the name of its field.
func (e *entry) addSection(name field, content string) {
	if content != "" {
		e.addParagraph(strings.ToUpper(string(name[:1])) + string(name[1:]) + ":\n" + content)
	}
}

// addSubtasks adds the unfinished subtasks to the description.
func (e *entry) addSubtasks(value node) error {
	var points []string
	for _, item := range value.items() {
		item = item.inReadingOrder()
		sub := entry{Draft: Draft{Title: item.text}, author: tool}
		for i, key := range item.keys {
			if name := fields[key.word()]; name != "" {
				if err := sub.set(name, item.values[i]); err != nil {
					return err
				}
			}
		}
		if !sub.finished {
			points = append(points, point(sub.Title+"\n"+sub.Description))
		}
	}
	e.addSection(subtasksField, strings.Join(points, "\n"))
	return nil
}

// outline writes any value as text, with a bullet point for each of its parts.
func outline(value node) string {
	if value.kind == scalar {
		return strings.TrimRight(strings.ReplaceAll(value.text, "\r\n", "\n"), " \t\n")
	}
	points := make([]string, len(value.values))
	for i, part := range value.values {
		content := outline(part)
		if value.kind == mapping {
			content = value.keys[i].text + ": " + content
		}
		points[i] = point(content)
	}
	return strings.Join(points, "\n")
}

// point makes one bullet point of any number of lines.
func point(content string) string {
	indented := strings.ReplaceAll(strings.TrimSpace(content), "\n", "\n  ")
	return "- " + strings.ReplaceAll(indented, "\n  \n", "\n\n")
}
