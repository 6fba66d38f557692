package e2e

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden files in testdata/json")

const goldenDir = "testdata/json"

// shape is what some JSON values have in common, once their data is left out.
type shape struct {
	// types counts the values of each JSON type.
	types map[string]int
	// below has the shapes of the members, each under its step of a path: ".key", ".*" or "[]".
	below map[string]*shape
}

func newShape() *shape { return &shape{types: map[string]int{}, below: map[string]*shape{}} }

// An object under one of dataKeyed is a map whose keys are data, such as the names of settings.
var dataKeyed = []string{".counts", ".settings", ".tasks"}

// taskInternals are the keys of a task that the manual does not document. They may change or go.
var taskInternals = []string{"gate", "place", "work"}

// add merges in a decoded value, which its parent holds under step.
func (s *shape) add(step string, value any) {
	switch value := value.(type) {
	case nil:
		s.types["null"]++
	case bool:
		s.types["boolean"]++
	case float64:
		s.types["number"]++
	case string:
		s.types["string"]++
	case []any:
		s.types["array"]++
		for _, element := range value {
			s.addBelow("[]", element)
		}
	case map[string]any:
		s.types["object"]++
		_, isTask := value["depends_on"]
		for key, member := range value {
			switch {
			case isTask && slices.Contains(taskInternals, key):
			case slices.Contains(dataKeyed, step):
				s.addBelow(".*", member)
			default:
				s.addBelow("."+key, member)
			}
		}
	}
}

func (s *shape) addBelow(step string, value any) {
	if s.below[step] == nil {
		s.below[step] = newShape()
	}
	s.below[step].add(step, value)
}

func (s *shape) count() (values int) {
	for _, n := range s.types {
		values += n
	}
	return values
}

// lines returns a sorted line for each key path, with its types. A key that some objects lacked is optional.
func (s *shape) lines(path, remark string) []string {
	lines := []string{path + " " + strings.Join(slices.Sorted(maps.Keys(s.types)), "|") + remark}
	for _, step := range slices.Sorted(maps.Keys(s.below)) {
		member, remark := s.below[step], ""
		if step != "[]" && step != ".*" && member.count() < s.types["object"] {
			remark = " optional"
		}
		lines = append(lines, member.lines(path+step, remark)...)
	}
	return lines
}

// shapes has a shape for each source of JSON, such as "cli task show", "api GET /tasks/{id}" or "mcp get_task".
type shapes map[string]*shape

// record merges in each of the JSON values in text. There must be at least one.
func (all shapes) record(source, text string) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	for n := 0; ; n++ {
		var value any
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) && n > 0 {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s gave no JSON: %w\n%s", source, err, text)
		}
		if all[source] == nil {
			all[source] = newShape()
		}
		all[source].add("", value)
	}
}

// goldenFile returns the path of a source's golden file, such as testdata/json/api/get-tasks-id.txt.
func goldenFile(source string) string {
	words := strings.FieldsFunc(strings.ToLower(source), func(r rune) bool { return strings.ContainsRune(" /{}-", r) })
	return filepath.Join(goldenDir, words[0], strings.Join(words[1:], "-")+".txt")
}

// compare holds each shape against its golden file, or with -update writes that file.
func (all shapes) compare(t *testing.T) {
	t.Helper()
	for _, source := range slices.Sorted(maps.Keys(all)) {
		file, got := goldenFile(source), all[source].lines("$", "")
		if *update {
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(strings.Join(got, "\n")+"\n"), 0o644)); err != nil {
				t.Fatal(err)
			}
			continue
		}
		data, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
		want := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
		if changes := marked("- ", want, got) + marked("+ ", got, want); changes != "" {
			t.Errorf("the JSON of %s differs from %s:\n%sIf that is meant: go test ./e2e -run TestJSONShapes -update", source, file, changes)
		}
	}
}

// marked returns those of lines that others lacks, each after the mark.
func marked(mark string, lines, others []string) string {
	var text strings.Builder
	for _, line := range lines {
		if !slices.Contains(others, line) {
			text.WriteString(mark + line + "\n")
		}
	}
	return text.String()
}
