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

// Format is how a file holds its tasks. The zero Format is told from the file.
type Format string

// Items and Headings are the two readings of Markdown.
const (
	Items    Format = "list"
	Headings Format = "headings"
	YAML     Format = "yaml"
	JSON     Format = "json"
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
	line     int
	id       string
	after    []node
	finished bool
}

// mistake is what is wrong at one line.
type mistake struct {
	line int
	error
}

func at(line int, format string, args ...any) error {
	return mistake{line, fmt.Errorf(format, args...)}
}

// Read parses the file called name. Its drafts pass Check, and an error names the line.
func Read(name string, data []byte, format Format) (List, error) {
	list, err := read(name, data, format)
	if m, ok := errors.AsType[mistake](err); ok {
		return List{}, fault.Usage.Errorf("%s:%d: %w", name, m.line, err)
	} else if err != nil {
		return List{}, fault.Usage.Errorf("%s: %w", name, err)
	}
	return list, nil
}

func read(name string, data []byte, format Format) (list List, err error) {
	if len(data) > MaxFile {
		return list, fmt.Errorf("it is over %d MiB; split it", MaxFile>>20)
	}
	content, err := text.Decode(data)
	if err != nil {
		lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n")
		if i := slices.IndexFunc(lines, func(l string) bool { return !utf8.ValidString(l) }); i >= 0 {
			err = mistake{i + 1, err}
		}
		return list, err
	}
	if content = strings.ReplaceAll(content, "\r", "\n"); strings.ContainsRune(content, 0) {
		return list, errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	// YAML or JSON that was copied from a chat is still in its fence. The lines keep their numbers.
	if m := fenced().FindStringSubmatch(content); m != nil {
		content, format = m[1]+m[3], cmp.Or(format, Format(m[2]))
	}
	if format == "" {
		format = detect(name, content)
	}
	var entries []entry
	switch format {
	case JSON:
		entries, err = fromDocuments(parseJSON(content))
	case YAML:
		entries, err = fromDocuments(parseYAML(content))
	case markdown, Items, Headings:
		entries, list.Passed, err = fromMarkdown(content, format)
	default:
		err = fmt.Errorf("it cannot be read as %q; use list, headings, yaml or json", format)
	}
	if err == nil && len(entries) == 0 {
		err = errors.New(`it has no tasks; write each as a list item ("- [ ] TITLE") or as a heading`)
	}
	if err != nil {
		return list, err
	}
	if err := link(entries); err != nil {
		return list, err
	}
	open := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.finished })
	list.Finished, list.Drafts = len(entries)-len(open), make([]Draft, len(open))
	for i, e := range open {
		list.Drafts[i] = e.Draft
	}
	if i, err := firstBad(list.Drafts); err != nil {
		return list, mistake{open[i].line, err}
	}
	return list, nil
}

var (
	fenced   = text.Pattern("(?s)\\A(\\s*)```(yaml|json)(\n.*\n)```\\s*\\z")
	likeJSON = text.Pattern(`\A\s*(\{|\[\s*["{]|\[\s*\]\s*\z)`)
	likeYAML = text.Pattern(`(?i)\A(\s*(#.*|---|[\w-]+:.*)\n)*\s*(tasks:\s*(\n\s*[-#]|\[)|-\s+(title|name|id|task|description|priority|depends_on):\s)`)
)

func detect(name, content string) Format {
	switch extension := strings.ToLower(filepath.Ext(name)); {
	case extension == ".md" || extension == ".markdown":
		return markdown
	case extension == ".json" || extension == ".jsonl" || likeJSON().MatchString(content) && extension != ".yaml" && extension != ".yml":
		return JSON
	case extension == ".yaml" || extension == ".yml" || likeYAML().MatchString(content) && !hasBox().MatchString(content):
		return YAML
	}
	return markdown
}

// hasBox tells a checklist under the word "Tasks:" from YAML.
var hasBox = text.Pattern(`(?m)^ {0,2}- ?\[[ xX]\] `)
