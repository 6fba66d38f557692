package tasklist

import (
	"strings"

	"github.com/belay-run/belay/internal/text"
)

var (
	// leadingKeys captures front matter with the blank lines before it, and the text after it.
	leadingKeys = text.Pattern(`(?s)\A(\s*--- *\n.*?\n)--- *(?:\n|\z)(.*)`)
	topKey      = text.Pattern(`(?m)^([\w-]+):`)
	taskSection = text.Pattern(`(?im)^## +(description|acceptance criteria)\b`)
	// handle is a value such as @ann. Backlog.md writes it without the quotes that YAML needs.
	handle = text.Pattern(`(?m)^([\w-]+: +| *- +)(@[\w./-]+) *$`)
	// sectionMark is a comment by which Backlog.md finds a section again.
	sectionMark = text.Pattern(`(?m)^<!-- [A-Z_:]+:(BEGIN|END) --> *(\n|\z)`)
)

// splitTaskFile returns the front matter and the body of Markdown that is one task as a whole, as Backlog.md writes it.
func splitTaskFile(content string) (front, body string, isTask bool) {
	parts := leadingKeys().FindStringSubmatch(content)
	if parts == nil {
		return "", "", false
	}
	front, body = parts[1], parts[2]
	has := map[string]bool{}
	for _, key := range topKey().FindAllStringSubmatch(front, -1) {
		has[strings.ToLower(key[1])] = true
	}
	// A page of notes may have the first three keys too.
	isTask = has["id"] && has["title"] && has["status"] && (has["dependencies"] || taskSection().MatchString(body))
	return front, body, isTask
}

// readTaskFile reads the task's keys from front, and its description from body.
func (f *File) readTaskFile(front, body string) error {
	documents, err := parseYAML(handle().ReplaceAllString(front, "$1'$2'"))
	if err != nil {
		return err
	}
	for _, document := range documents {
		if document.kind != mapping {
			continue
		}
		e, err := f.readTask(document, tracker)
		if err != nil {
			return err
		}
		e.addParagraph(strings.TrimSpace(sectionMark().ReplaceAllString(body, "")))
		f.entries = append(f.entries, e)
	}
	return nil
}
