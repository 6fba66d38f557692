package tasklist

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// version is a file as it is at one import. With moved, all files imported before it are gone.
type version struct {
	path, content string
	moved         bool
}

// importAll imports each version in turn, and returns the titles that the last one adds, with the earlier tasks that they wait for.
func importAll(t *testing.T, versions []version) string {
	t.Helper()
	past := Past{Gone: map[text.Raw]bool{"": true}}
	var added []string
	for _, v := range versions {
		for _, earlier := range past.Tasks {
			past.Gone[earlier.ImportedFrom.File] = v.moved || earlier.ImportedFrom.File == ""
		}
		f, err := Read(v.path, []byte(v.content), Options{})
		if err != nil {
			t.Fatal(err)
		}
		list, err := f.List(text.Raw(v.path), past)
		if err != nil {
			return err.Error()
		}
		for id, source := range list.Sources {
			past.Tasks[id-1].ImportedFrom = &source
		}
		added = nil
		for _, d := range list.Drafts {
			stored := d.Task()
			stored.ID = task.ID(len(past.Tasks) + 1)
			past.Tasks = append(past.Tasks, stored)
			added = append(added, strings.TrimSuffix(fmt.Sprint(d.Title, d.After), "[]"))
		}
	}
	return strings.Join(added, ", ")
}

func TestASecondImportAddsOnlyWhatIsNew(t *testing.T) {
	const (
		abc  = "- [ ] A\n- [ ] B\n- [ ] C\n"
		plan = "- [ ] T001 A\n- [ ] T002 B\n- [ ] T003 C\n"
	)
	at := func(path, content string) version { return version{path: path, content: content} }
	movedTo := func(path, content string) version { return version{path, content, true} }
	backlog := func(id, title, needs string) string {
		return fmt.Sprintf("---\nid: %s\ntitle: %s\nstatus: To Do\ndependencies: [%s]\n---\n", id, title, needs)
	}
	for about, c := range map[string]struct {
		versions []version
		want     string
	}{
		"unchanged":            {[]version{at("a.md", abc), at("a.md", abc)}, ""},
		"reordered and ticked": {[]version{at("a.md", abc), at("a.md", "- [ ] c\n  more\n- [ ] D\n- [x] A\n- [ ] B\n")}, "D"},
		"one more of a title":  {[]version{at("a.md", abc), at("a.md", abc+"- [ ] A\n")}, "A"},
		"a finished twin":      {[]version{at("a.md", "- [x] A\n- [ ] A\n"), at("a.md", "- [x] A\n- [ ] A\n")}, ""},
		"moved and grown":      {[]version{at("a.md", "- A\n"), movedTo("b.md", abc)}, "B, C"},
		"moved and pruned":     {[]version{at("a.md", abc), movedTo("b.md", "- C\n")}, ""},
		"moved, then changed":  {[]version{at("a.md", abc), movedTo("b.md", abc), at("b.md", "- A\n- X\n- Y\n")}, "X, Y"},
		"copied":               {[]version{at("a.md", abc), at("b.md", abc+"- [ ] D\n")}, "D"},
		"piped, then saved":    {[]version{at("", abc), at("a.md", abc)}, ""},
		"another file":         {[]version{at("a.md", plan), at("b.md", "- [ ] T001 A\n- [ ] T002 Y\n")}, "T001 A, T002 Y"},
		"retitled":             {[]version{at("a.md", plan), at("a.md", strings.Replace(plan, "B", "Better", 1))}, ""},
		"renumbered":           {[]version{at("a.md", plan), at("a.md", "- [ ] T001 A\n- [ ] T002 X\n- [ ] T003 B\n- [ ] T004 C\n")}, "T002 X[1]"},
		"another plan":         {[]version{at("a.md", plan), at("a.md", "- [ ] T001 X\n- [ ] T002 Y\n- [ ] T003 C\n")}, "T001 X, T002 Y"},
		"an id used again": {[]version{
			at("a.md", plan), at("a.md", "- [ ] T001 X\n- [ ] T002 Y\n"), at("a.md", "- [ ] T001 X\n- [ ] T002 Y\n- [ ] T003 Z\n"),
		}, "T003 Z[5]"},
		"issues": {[]version{
			at("", `[{"number": 1, "title": "A"}, {"number": 2, "title": "B"}]`), at("", `[{"number": 3, "title": "B"}, {"number": 1, "title": "Z"}]`),
		}, "B"},
		"waits for a dropped id":  {[]version{at("a.yaml", "- {id: 7, title: A}"), at("a.yaml", "- {id: 8, title: B, after: 7}")}, "B[1]"},
		"waits for another title": {[]version{at("a.md", abc), at("b.yaml", "- {title: D, after: 'B, C'}")}, "D[2 3]"},
		"waits for another file":  {[]version{at("1.md", backlog("L-1", "A", "")), at("2.md", backlog("L-2", "B", "l-1"))}, "B[1]"},
		"renamed with its title":  {[]version{at("a.md", backlog("L-1", "A", "")), movedTo("z.md", backlog("L-1", "Z", ""))}, ""},
		"a number stays in its file": {
			[]version{at("a.yaml", "- {id: 7, title: A}"), at("b.yaml", "- {id: 8, title: B, after: 7}")},
			`b.yaml:1: no task of this file is "7"; depend on an id, a title or, where ids are not numbers, a position from 1`,
		},
	} {
		if got := importAll(t, c.versions); got != c.want {
			t.Errorf("%s: added %q, want %q", about, got, c.want)
		}
	}
}
