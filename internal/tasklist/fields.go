package tasklist

import (
	"strings"

	"github.com/belay-run/belay/internal/config"
)

// readTask reads one task: a bare title, or a mapping.
func (f *File) readTask(item node, by author) (entry, error) {
	e := entry{Draft: Draft{Title: strings.TrimSpace(item.text)}, line: item.line, author: by}
	if item.kind == sequence {
		return e, errorAt(item.line, "a task is a title, or keys and values; put a title that has brackets in quotes")
	}
	if by != person {
		item = item.inReadingOrder()
	}
	// The output of belay task list --json also has each task's history and belay's own notes. Both are skipped.
	exported := item.has("attempts") && !item.has("passes")
	// keyOf has the key that last set each field.
	keyOf := map[field]string{}
	var unknown []node
	for i, key := range item.keys {
		name := fields[key.word()]
		var err error
		switch {
		case exported && key.word() == "settings":
			err = e.setExported(item.values[i])
		case exported && (name == "" || name == notesField):
		case name == "":
			unknown = append(unknown, key)
		case keyOf[name] == key.word() || keyOf[name] != "" && name.isSingle():
			err = errorAt(key.line, "the task has its %s twice; remove one", name)
		default:
			keyOf[name] = key.word()
			err = e.set(name, item.values[i])
		}
		if err != nil {
			return e, err
		}
	}
	// An issue is known by its number, whatever other id it has.
	if number, _ := item.get("number"); number.text != "" {
		e.id = number.text
		e.addParagraph("Issue #" + number.text)
	}
	return e, f.passOver(unknown, item, e.Title != "")
}

// passOver records the unknown keys of a task. It refuses one that was probably meant to be read.
func (f *File) passOver(unknown []node, item node, hasTitle bool) error {
	for _, key := range unknown {
		meant, judged := f.unknownKeys[key.text]
		if !judged {
			meant = misspelled(key.word())
			f.unknownKeys[key.text] = meant
		}
		if meant != "" && !item.has(meant) {
			return errorAt(key.line, "unknown key %s looks like a misspelling; correct it to set the %s, or give it another name",
				quote(key.text), fields[meant])
		}
	}
	if !hasTitle && len(unknown) > 0 {
		return errorAt(unknown[0].line, "unknown key %s in a task with no title; give it one, and put a title that has a colon in quotes",
			quote(unknown[0].text))
	}
	return nil
}

// set stores value in a field. An empty value changes nothing.
func (e *entry) set(name field, value node) error {
	if value.kind == null {
		return nil
	}
	switch name {
	case dependsOnField:
		return e.addDependencies(value)
	case descriptionField, notesField, urlField:
		return e.addText(value)
	case criteriaField, testStrategyField, designField:
		e.addSection(name, outline(value))
		return nil
	case subtasksField:
		return e.addSubtasks(value)
	default:
		return e.setScalar(name, value)
	}
}

func (e *entry) setScalar(name field, value node) error {
	if _, err := value.scalars(); err != nil {
		return err
	}
	content := strings.TrimSpace(value.text)
	switch {
	case value.kind == sequence:
		return errorAt(value.line, "the %s must be one value; put text that has brackets in quotes", name)
	case content == "":
	case name == titleField:
		e.Title = content
	case name == idField || name == numberField:
		e.id = content
	case name == priorityField:
		return e.setPriority(value)
	case name == statusField:
		return e.setStatus(value)
	default:
		return e.setOwn(ownSettings[name], value)
	}
	return nil
}

// ownSettings are the fields that give a task a setting of its own.
var ownSettings = map[field]config.Name{modelField: config.Model, effortField: config.Effort, checkField: config.CheckCommand}

func (e *entry) setOwn(setting config.Name, value node) error {
	changes, err := config.Parse(map[config.Name]string{setting: strings.TrimSpace(value.text)})
	if err != nil {
		return e.cannotUse(value.line, err.Error(), "correct it or leave it out", "it is passed over")
	}
	e.Settings = append(e.Settings, changes...)
	return nil
}

// setExported takes those fields from the settings of an exported task. The model of one with its own provider is of no use to another.
func (e *entry) setExported(settings node) error {
	otherAgent := settings.has("provider")
	for i, key := range settings.keys {
		name := fields[key.word()]
		if ownSettings[name] == "" || otherAgent && name != checkField {
			continue
		}
		if err := e.set(name, settings.values[i]); err != nil {
			return err
		}
	}
	return nil
}
