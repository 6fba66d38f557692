package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/yamlfile"
)

const maxFile = 4 << 20

// userFile is "" for a user with no configuration directory.
func userFile() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "belay", "config.yaml")
}

// line is one setting in a file.
type line struct {
	name   Name
	value  string
	number int
	// spelt says that value is YAML, and not plain text.
	spelt bool
}

func (c *Config) readFile(path string, from Source) error {
	_, lines, err := parseFile(path)
	if err != nil {
		return err
	}
	seen := map[Name]bool{}
	for _, l := range lines {
		key, err := c.find(l.name)
		if err == nil && l.value != "" {
			err = c.apply(key, l.value, from)
		}
		if err == nil && seen[key.Name] {
			err = fmt.Errorf("%s is set twice; remove one", key.Name)
		}
		if err != nil {
			return fault.Usage.Errorf("%s:%d: %w", path, l.number, err)
		}
		seen[key.Name] = true
	}
	return nil
}

// parseFile returns a file's text and its settings, nested or dotted. A
// missing file has none.
func parseFile(path string) (content string, lines []line, err error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, nil
	}
	if err == nil && (info.Size() > maxFile || !info.Mode().IsRegular()) {
		err = fmt.Errorf("it must be a file of at most %d MiB", maxFile>>20)
	}
	var data []byte
	if err == nil {
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return "", nil, fault.Usage.Errorf("%s: %w", path, err)
	}
	return parseData(path, data)
}

// parseData is like parseFile, for data that has been read already. path only appears in errors.
func parseData(path string, data []byte) (content string, lines []line, err error) {
	if content, err = text.Decode(data); err != nil {
		return "", nil, fault.Usage.Errorf("%s: %w", path, err)
	}
	file, err := yamlfile.Parse(content)
	if broken, ok := errors.AsType[yaml.Error](err); ok && broken.GetToken() != nil {
		// The library's own message quotes the file, which may hold a key.
		return "", nil, fault.Usage.Errorf("%s:%d: broken YAML (%s); correct that line", path, broken.GetToken().Position.Line, broken.GetMessage())
	} else if err != nil {
		return "", nil, fault.Usage.Errorf("%s: broken YAML: %w", path, err)
	}
	for _, doc := range file.Docs {
		if lines, err = flatten(lines, "", doc.Body); err != nil {
			return "", nil, fault.Usage.Errorf("%s:%w", path, err)
		}
	}
	return content, lines, nil
}

func flatten(lines []line, name Name, node ast.Node) (_ []line, err error) {
	switch node := node.(type) {
	case nil:
		return lines, nil
	case *ast.MappingNode:
		for _, pair := range node.Values {
			child := Name(strings.TrimPrefix(string(name)+"."+pair.Key.GetToken().Value, "."))
			if lines, err = flatten(lines, child, pair.Value); err != nil {
				return nil, err
			}
		}
		return lines, nil
	case *ast.NullNode:
		if name == "" || isSection(name) {
			return lines, nil
		}
		return append(lines, line{name: name, value: "", number: node.GetToken().Position.Line}), nil
	case *ast.SequenceNode:
		if key, err := Find(name); err == nil && key.List {
			return flattenList(lines, name, node)
		} else if _, ok := inSandboxSection(name); ok {
			value, err := sandboxList(node)
			return append(lines, line{name: name, value: value, number: node.GetToken().Position.Line, spelt: true}), err
		} else if strings.EqualFold(string(name), string(ReviewReviewers)) {
			value, err := yaml.YAMLToJSON([]byte(node.String()))
			return append(lines, line{name: name, value: string(value), number: node.GetToken().Position.Line}), err
		}
	case *ast.LiteralNode:
		return append(lines, line{name: name, value: node.Value.Value, number: node.GetToken().Position.Line}), nil
	case *ast.StringNode, *ast.BoolNode, *ast.IntegerNode, *ast.FloatNode:
		if name != "" {
			return append(lines, line{name: name, value: node.GetToken().Value, number: node.GetToken().Position.Line}), nil
		}
	}
	return nil, fmt.Errorf("%d: expected a line of the form key: value", node.GetToken().Position.Line)
}

func flattenList(lines []line, name Name, list *ast.SequenceNode) ([]line, error) {
	var parts []string
	for _, item := range list.Values {
		if _, scalar := item.(ast.ScalarNode); !scalar {
			return nil, fmt.Errorf("%d: expected a list of plain values", item.GetToken().Position.Line)
		}
		parts = append(parts, item.GetToken().Value)
	}
	return append(lines, line{name: name, value: strings.Join(parts, ","), number: list.GetToken().Position.Line}), nil
}

func isSection(name Name) bool {
	return slices.ContainsFunc(Keys(), func(k Key) bool { return strings.HasPrefix(string(k.Name), strings.ToLower(string(name))+".") })
}

// InFile reports whether the file at path has a setting.
func InFile(path string, name Name) (bool, error) {
	_, lines, err := parseFile(path)
	return slices.ContainsFunc(lines, func(l line) bool { return strings.EqualFold(string(l.name), string(name)) }), err
}

// Write makes one change in the file at path, and keeps its comments and order.
func Write(path string, change Change) error {
	content, _, err := parseFile(path)
	if err != nil {
		return err
	}
	var settings yaml.MapSlice
	comments := yaml.CommentMap{}
	if err := yaml.UnmarshalWithOptions([]byte(content), &settings, yaml.UseOrderedMap(), yaml.CommentToMap(comments)); err != nil {
		return fault.Usage.Errorf("%s: %s", path, yaml.FormatError(err, false, false))
	}
	kept := ""
	if len(settings) == 0 && strings.HasPrefix(strings.TrimSpace(content), "#") {
		kept = strings.TrimRight(content, "\n") + "\n"
		comments = yaml.CommentMap{}
	}
	var data []byte
	settings = put(settings, string(change.Key.Name), change.Value)
	if len(settings) > 0 {
		if data, err = yaml.MarshalWithOptions(settings, yaml.WithComment(comments), yaml.CustomMarshaler(writeText)); err != nil {
			return err
		}
	}
	return renameio.WriteFile(path, append([]byte(kept), data...), 0o600, renameio.IgnoreUmask(), renameio.WithStaticPermissions(0o600))
}

// writeText quotes all but the plainest text. The library would write a tab bare, and drop it on reading.
func writeText(value string) ([]byte, error) {
	if plainText().MatchString(value) {
		return yaml.Marshal(value)
	}
	return []byte(strconv.Quote(value)), nil
}

var plainText = text.Pattern(`^[\w/][ -~]*$`)

// put sets a dotted name where the file already has it, or else as nested keys. An empty value removes it.
func put(settings yaml.MapSlice, name, value string) yaml.MapSlice {
	find := func(name string) int {
		return slices.IndexFunc(settings, func(item yaml.MapItem) bool { return strings.EqualFold(fmt.Sprint(item.Key), name) })
	}
	section, rest, nested := strings.Cut(name, ".")
	i := find(name)
	var next any = value
	empty := value == ""
	if i < 0 && nested {
		name, i = section, find(section)
		var inner yaml.MapSlice
		if i >= 0 {
			inner, _ = settings[i].Value.(yaml.MapSlice)
		}
		inner = put(inner, rest, value)
		next, empty = inner, len(inner) == 0
	}
	switch {
	case i >= 0 && empty:
		return slices.Delete(settings, i, i+1)
	case i >= 0:
		settings[i].Value = next
	case !empty:
		return append(settings, yaml.MapItem{Key: name, Value: next})
	}
	return settings
}

// Create writes a project's first config.yaml, unless it has one.
func Create(path string) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(path, []byte("# Settings of this project on this machine. See them all with: belay config show\n"), 0o600)
}
