package tasklist

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// checkAnyFile holds for every file: it is refused by name or gives drafts that can be added, whichever line ends it has.
func checkAnyFile(t *testing.T, name, content string, format Format) {
	list, err := readNew(name, []byte(content), format)
	switch {
	case err != nil && (fault.KindOf(err) != fault.Usage || !strings.HasPrefix(err.Error(), name+":") || list.Drafts != nil):
		t.Fatalf("got %+v with the error %v", list, err)
	case err == nil && (Check(list.Drafts) != nil || len(list.Drafts)+list.Finished == 0):
		t.Fatalf("accepted %+v: %v", list, Check(list.Drafts))
	case !utf8.ValidString(content) || strings.ContainsAny(content, "\r\ufeff"):
		return
	}
	saved, savedErr := readNew(name, []byte("\ufeff"+strings.ReplaceAll(content, "\n", "\r\n")), format)
	if (savedErr == nil) != (err == nil) || !reflect.DeepEqual(saved, list) {
		t.Fatalf("saved on Windows it gives %+v, %v; want %+v, %v", saved, savedErr, list, err)
	}
}

// checkTwoTasks wants the title back twice, the second time with the description.
func checkTwoTasks(t *testing.T, content string, format Format, title, description string) {
	want := []Draft{{Title: title, DependsOn: []int{}}, {Title: title, Description: description, DependsOn: []int{}}}
	if Check(want) != nil {
		return
	}
	for i := range want {
		want[i].Source = &record.Source{Title: title}
	}
	if list, err := readNew("tasks", []byte(content), format); err != nil || !reflect.DeepEqual(list.Drafts, want) {
		t.Fatalf("%q\n got %+v, %v\nwant %+v", content, list.Drafts, err, want)
	}
}

// printable is s without the characters that would need an escape.
func printable(s string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(s, ""), func(r rune) bool { return !unicode.IsPrint(r) || r == ' ' }), " ")
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"tasks":[{"id":"a","title":"One","priority":2.0},{"name":"Two","depends_on":["a"],"notes":["x"],"done":false},"Three"]}`, "Fix #1")
	f.Add("```json\n{\"title\":\"a\",\"status\":\"done\"}\n{\"title\":\"b\",\"after\":1}\n```", "a\n\"b\"")
	f.Fuzz(func(t *testing.T, content, words string) {
		checkAnyFile(t, "tasks.json", content, "")
		words = strings.TrimSpace(strings.ToValidUTF8(words, "?"))
		written, err := json.Marshal([]Draft{{Title: words}, {Title: words, Description: words}})
		if err != nil {
			t.Fatal(err)
		}
		checkTwoTasks(t, string(written), JSON, words, words)
	})
}

func FuzzYAML(f *testing.F) {
	f.Add("tasks:\n  - id: a\n    title: &t One # first\n    priority: 2\n  - title: *t\n    needs: [a]\n    description: |\n      text\n", "Fix: #1")
	f.Add("---\n- One\n- {title: 'Two', status: done}\n---\ntitle: \"Three\"\nnotes:\n- a\n", "it's 1.10")
	f.Fuzz(func(t *testing.T, content, words string) {
		checkAnyFile(t, "tasks.yaml", content, "")
		words = printable(words)
		quoted := "'" + strings.ReplaceAll(words, "'", "''") + "'"
		checkTwoTasks(t, "- "+quoted+"\n- title: "+quoted+"\n  description: |\n    "+words+"\n", YAML, words, words)
	})
}

func FuzzMarkdown(f *testing.F) {
	f.Add("---\na: b\n---\n# Plan\n- [ ] One\n  text\n  - [x] part\n<!-- no -->\n1. [x] Two\n```\n- [ ] code\n```\n", "Fix `x`")
	f.Add("Plan\n====\n## One\ntext\n\n***\n## ☐ Two ##\n\t• a\n", "- [x] #")
	f.Add("## Phase 1\n- [ ] T001 [P] One\n### T002: Two (after T001)\n", "a")
	f.Add("- [-] 1. One\n- [ ]* 1.1 Part\n- [ ] 2. Two\n  - _Depends: 1.1_\n", "a")
	f.Add("tasks:\n- title: told from its content\n", "a")
	f.Fuzz(func(t *testing.T, content, words string) {
		for _, format := range []Format{"", markdown, Items, Headings} {
			checkAnyFile(t, "tasks", content, format)
		}
		// Only the start of a line is markup.
		words = printable("Do " + words + " now")
		checkTwoTasks(t, "- [ ] "+words+"\n- [x] "+words+"\n- [ ] "+words+"\n  "+words+"\n", markdown, words, words)
		checkTwoTasks(t, "# Plan\n## "+words+"\n## "+words+"\n\n"+words+"\n", markdown, words, words)
	})
}

// FuzzCycles holds the one walk over a list against a search from each task.
func FuzzCycles(f *testing.F) {
	f.Add([]byte{0x01, 0x02, 0x13, 0x23})
	f.Add([]byte{0x03, 0x31, 0x12, 0x23, 0x44})
	f.Fuzz(func(t *testing.T, edges []byte) {
		drafts, graph := make([]Draft, 16), map[task.ID][]task.ID{}
		for _, edge := range edges {
			from, to := int(edge>>4), int(edge&15)
			drafts[from].DependsOn = append(drafts[from].DependsOn, to+1)
			graph[task.ID(from)] = append(graph[task.ID(from)], task.ID(to))
		}
		cycle, want := findCycle(drafts), false
		for id := range graph {
			want = want || task.Cycle(id, graph) != nil
		}
		if (len(cycle) > 0) != want {
			t.Fatalf("found %v in %v", cycle, graph)
		}
		for n, i := range cycle {
			if !slices.Contains(drafts[i].DependsOn, cycle[(n+1)%len(cycle)]+1) {
				t.Fatalf("%v is no cycle of %v", cycle, graph)
			}
		}
	})
}
