package tasklist

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// defaultTag is the list that Task Master starts with.
const defaultTag = "master"

// readDocuments parses YAML or JSON, and reads the tasks of each document in it.
func (f *File) readDocuments(content string, parse func(string) ([]node, error), tag string) error {
	documents, err := parse(content)
	if err != nil {
		return err
	}
	for _, document := range documents {
		by := person
		if tags := tagsOf(document); tags != nil {
			by = tool
			document, err = f.chooseTag(document, tags, tag)
			if err != nil {
				return err
			}
		}
		items, err := taskNodes(document)
		if err != nil {
			return err
		}
		for _, item := range items {
			if item.kind == null {
				continue
			}
			e, err := f.readTask(item, max(by, authorOf(item)))
			if err != nil {
				return err
			}
			f.entries = append(f.entries, e)
		}
	}
	return nil
}

// listIn returns what a document has under a key that names a list of tasks.
func listIn(document node) (node, bool) {
	for _, word := range []string{"tasks", "userstories", "stories", "issues"} {
		list, found := document.get(word)
		// Only "tasks" is certain to be the list. The others may be keys of a task.
		if found && (word == "tasks" || list.kind == sequence) {
			return list, true
		}
	}
	return node{}, false
}

// taskNodes returns the tasks of a document that is a list of them, has such a list, or is one task.
func taskNodes(document node) ([]node, error) {
	list := document
	if under, found := listIn(document); found {
		list = under
	} else if document.kind == mapping {
		return []node{document}, nil
	}
	if list.kind != null && list.kind != sequence {
		return nil, errorAt(list.line, "expected a list of tasks, alone or under the key tasks")
	}
	return list.values, nil
}

// tagsOf returns the keys of a document that each hold a list of their own, as in Task Master's file.
func tagsOf(document node) (tags []string) {
	if document.has("tasks") || document.has("title") {
		return nil
	}
	for i, key := range document.keys {
		if document.values[i].has("tasks") {
			tags = append(tags, key.text)
		}
	}
	return tags
}

// chooseTag returns what a document has under the wanted tag. Without one, that is the only tag, or else the default.
func (f *File) chooseTag(document node, tags []string, wanted string) (node, error) {
	if wanted == "" && len(tags) == 1 {
		wanted = tags[0]
	}
	wanted = cmp.Or(wanted, defaultTag)
	chosen := slices.IndexFunc(tags, func(tag string) bool { return strings.EqualFold(tag, wanted) })
	if chosen < 0 {
		return node{}, fmt.Errorf("it has no tag %s; choose one with --tag: %s", quote(wanted), quoteAll(tags))
	}
	f.tag = tags[chosen]
	if others := slices.Concat(tags[:chosen], tags[chosen+1:]); len(others) > 0 {
		words := fmt.Sprintf("only the tag %s is read; choose another with --tag: %s", quote(f.tag), quoteAll(others))
		f.remarks = append(f.remarks, Remark{document.line, words})
	}
	at := slices.IndexFunc(document.keys, func(key node) bool { return key.text == f.tag })
	return document.values[at], nil
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}
