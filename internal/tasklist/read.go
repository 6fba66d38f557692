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
	// markdown is whichever reading the content calls for: Items, Headings or that of the tool that wrote it.
	markdown Format = "markdown"
)

// Options say how to read a file. The zero value suits most.
type Options struct {
	Format Format
	// Tag chooses one of the lists in Task Master's file.
	Tag string
}

// File is a file of tasks that has been parsed.
type File struct {
	name, tag string
	entries   []entry
	passed    []int
	remarks   []Remark
	// unknownKeys has each key that was passed over, with the known key that it resembles or "".
	unknownKeys map[string]string
}

// lineError is an error at one line of the file.
type lineError struct {
	line int
	error
}

func errorAt(line int, format string, args ...any) error {
	return lineError{line, fmt.Errorf(format, args...)}
}

// named puts the file's name, and the line if it is known, before an error.
func named(name string, err error) error {
	if m, ok := errors.AsType[lineError](err); ok {
		return fault.Usage.Errorf("%s:%d: %w", name, m.line, err)
	}
	return fault.Usage.Errorf("%s: %w", name, err)
}

// Read parses the file called name. An error names the line.
func Read(name string, data []byte, options Options) (*File, error) {
	f := &File{name: name, unknownKeys: map[string]string{}}
	if err := f.read(data, options); err != nil {
		return nil, named(name, err)
	}
	return f, nil
}

func (f *File) read(data []byte, options Options) error {
	if len(data) > MaxFile {
		return fmt.Errorf("it is over %d MiB; split it", MaxFile>>20)
	}
	content, err := decode(data)
	if err != nil {
		return err
	}
	format := options.Format
	// YAML or JSON that was copied from a chat is still in its fence. The lines keep their numbers.
	if m := fenced().FindStringSubmatch(content); m != nil {
		before, language, inside := m[1], m[2], m[3]
		content = before + inside
		format = cmp.Or(format, Format(language))
	}
	if format == "" {
		format = detect(f.name, content)
	}
	switch format {
	case JSON:
		err = f.readDocuments(content, parseJSON, options.Tag)
	case YAML:
		err = f.readDocuments(content, parseYAML, options.Tag)
	case markdown, Items, Headings:
		err = f.readMarkdown(content, format)
	default:
		err = fmt.Errorf("it cannot be read as %q; use list, headings, yaml or json", format)
	}
	switch {
	case err != nil:
		return err
	case options.Tag != "" && f.tag == "":
		return errors.New("it has no tags; leave out --tag")
	case len(f.entries) == 0 && len(f.remarks) > 0:
		return fmt.Errorf("it has no tasks: %s", f.remarks[0].Text)
	case len(f.entries) == 0:
		return errors.New(`it has no tasks; write each as a list item ("- [ ] TITLE") or as a heading`)
	}
	return nil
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
	if _, _, isTask := splitTaskFile(content); isTask {
		return markdown
	}
	switch {
	case likeJSON().MatchString(content):
		return JSON
	case likeYAML().MatchString(content) && !likeChecklist().MatchString(content):
		return YAML
	}
	return markdown
}
