package tasklist

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/text"
)

// MaxFile is the size of the largest file that is read.
const MaxFile = 16 << 20

// Format is how a file holds its tasks. With the zero Format, Read goes by the file's name and content.
type Format string

// The formats. Items and Headings are the two ways to read Markdown.
const (
	Items    Format = "list"
	Headings Format = "headings"
	YAML     Format = "yaml"
	JSON     Format = "json"
	// markdown is Items or Headings, whichever the content calls for.
	markdown Format = "markdown"
)

// List is what a file holds.
type List struct {
	Drafts []Draft
	// Finished counts the tasks that were left out for being ticked or done.
	Finished int
	// Passed has the lines of list items that are neither a task nor part of one.
	Passed []int
}

// entry is a task as its file has it.
type entry struct {
	Draft
	line int
	id   string
	// dependencies are names, which link turns into Draft.DependsOn.
	dependencies []node
	finished     bool
}

// lineError is an error at one line of the file.
type lineError struct {
	line int
	error
}

func errorAt(line int, format string, args ...any) error {
	return lineError{line, fmt.Errorf(format, args...)}
}

// Read parses the file called name. Its drafts pass Check, and an error names the line.
func Read(name string, data []byte, format Format) (List, error) {
	list, err := read(name, data, format)
	if m, ok := errors.AsType[lineError](err); ok {
		return List{}, fault.Usage.Errorf("%s:%d: %w", name, m.line, err)
	}
	if err != nil {
		return List{}, fault.Usage.Errorf("%s: %w", name, err)
	}
	return list, nil
}

func read(name string, data []byte, format Format) (list List, err error) {
	if len(data) > MaxFile {
		return list, fmt.Errorf("it is over %d MiB; split it", MaxFile>>20)
	}
	content, err := decode(data)
	if err != nil {
		return list, err
	}
	// YAML or JSON that was copied from a chat is still in its fence. The lines keep their numbers.
	if m := fenced().FindStringSubmatch(content); m != nil {
		before, language, inside := m[1], m[2], m[3]
		content = before + inside
		format = cmp.Or(format, Format(language))
	}
	if format == "" {
		format = detect(name, content)
	}
	var entries []entry
	switch format {
	case JSON:
		entries, err = fromDocuments(content, parseJSON)
	case YAML:
		entries, err = fromDocuments(content, parseYAML)
	case markdown, Items, Headings:
		entries, list.Passed, err = fromMarkdown(content, format)
	default:
		err = fmt.Errorf("it cannot be read as %q; use list, headings, yaml or json", format)
	}
	if err != nil {
		return list, err
	}
	if len(entries) == 0 {
		return list, errors.New(`it has no tasks; write each as a list item ("- [ ] TITLE") or as a heading`)
	}
	if err := link(entries); err != nil {
		return list, err
	}
	open := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.finished })
	list.Finished = len(entries) - len(open)
	list.Drafts = make([]Draft, len(open))
	for i, e := range open {
		list.Drafts[i] = e.Draft
	}
	if i, err := firstBad(list.Drafts); err != nil {
		return list, lineError{open[i].line, err}
	}
	return list, nil
}

// decode returns a file's text with \n for every kind of line end.
func decode(data []byte) (string, error) {
	content, err := text.Decode(data)
	if err != nil {
		lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n")
		if i := slices.IndexFunc(lines, func(l string) bool { return !utf8.ValidString(l) }); i >= 0 {
			return "", lineError{i + 1, err}
		}
		return "", err
	}
	if strings.ContainsRune(content, 0) {
		return "", errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	return strings.ReplaceAll(content, "\r", "\n"), nil
}

var (
	fenced   = text.Pattern("(?s)\\A(\\s*)```(yaml|json)(\n.*\n)```\\s*\\z")
	likeJSON = text.Pattern(`\A\s*(\{|\[\s*["{]|\[\s*\]\s*\z)`)
	// likeYAML skips comments and top-level keys, and then wants "tasks:" or a list item that starts with a task's key.
	likeYAML = text.Pattern(`(?i)\A(\s*(#.*|---|[\w-]+:.*)\n)*\s*` +
		`(tasks:\s*(\n\s*[-#]|\[)|-\s+(title|name|id|task|description|priority|depends_on):\s)`)
	// likeChecklist tells a checklist under the word "Tasks:" from YAML.
	likeChecklist = text.Pattern(`(?m)^ {0,2}- ?\[[ xX]\] `)
)

// detect chooses a format by the file's extension, or else by its content.
func detect(name, content string) Format {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".md", ".markdown":
		return markdown
	case ".json", ".jsonl":
		return JSON
	case ".yaml", ".yml":
		return YAML
	}
	switch {
	case likeJSON().MatchString(content):
		return JSON
	case likeYAML().MatchString(content) && !likeChecklist().MatchString(content):
		return YAML
	}
	return markdown
}
