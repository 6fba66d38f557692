package tasklist

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/testkit/resave"
)

const taskMaster = `{"later": {"tasks": [{"id": 1, "title": "Fines"}]},
"master": {"tasks": [
{"id": 1, "title": "Shelves", "status": "cancelled"},
{"id": 2, "title": "Lend", "testStrategy": "Lend one.", "details": "Two weeks.", "description": "Out.", "priority": "low", "dependencies": [1],
 "subtasks": [{"title": "Stamp", "status": "done"}, {"title": "Scan", "details": "The code.", "dependencies": [1]}]},
{"id": "3", "title": "Return", "priority": "High", "dependencies": ["2", 9], "status": "deferred", "complexity": 4}]}}`

var toolFiles = []struct {
	about, name, content, want string
	remarkLines                []int
	unknownKeys                []string
}{
	{
		about: "Spec Kit orders by phase and by [P]", name: "tasks.md",
		content: "# Loans\n## About\nText.\n## Phase 1\nGoal: shelves\n- [ ] T001 [P] A\n- [ ] **T002** [US1] [P] B\n" +
			"## Phase 2\n- [x] T003 C\n## Polish\n- [ ] T004 D\n- [ ] T005 [P] E\n- [ ] T006 [P] F\n- [ ] T007 G\n## Gates\n- [ ] Fast\n",
		want: "T001 A|Part of: Phase 1\nGoal: shelves; T002 [US1] B|Part of: Phase 1\nGoal: shelves; T004 D||100|[1 2]; " +
			"T005 E||100|[1 2 3]; T006 F||100|[1 2 3]; T007 G||100|[1 2 3 4 5]; finished 1, passed [16]",
	},
	{
		about: "Spec Kit states dependencies", name: "tasks.md",
		content:     "- [ ] T001 [P] A (after T003)\n- [ ] T002 [P] B\n- [ ] T003 [P] C\n  - **Dependencies**: T001-T002 (not T009)\n",
		want:        "T001 A (after T003)|; T002 B|; T003 C|- **Dependencies**: T001-T002 (not T009)|100|[1 2]; finished 0, passed []",
		remarkLines: []int{1},
	},
	{
		about: "Spec Kit has headings, and boxes that repeat them", name: "tasks.md",
		content: "## Work\n### T001: A ✅\n### T002 [P]: B\nHow.\n- [ ] Works\n### T003: C\n## Progress\n- [ ] T002: B\n- [x] T003: C\n### T001 went well ✅\n",
		want:    "T002 B|How.\n- [ ] Works; finished 2, passed []",
	},
	{
		about: "Kiro's parts belong to their parent", name: "tasks.md",
		content: "## Overview\nText.\n## Tasks\n- [x] 1. A\n- [ ]* 1.1 Extra\n- [ ] 1.2 Forgotten\n- [-] 2. B\n  - [ ] 2.1 In\n- [ ]*\u00a02.2\u00a0Out\n" +
			"- [ ]* 3. C\n  - _Depends: 2.1_\n",
		want: "1.2 Forgotten|; 2. B|- [ ] 2.1 In\n- [ ] 2.2\u00a0Out (optional); 3. C (optional)|- _Depends: 2.1_|100|[2]; finished 1, passed [5]",
	},
	{
		about: "OpenSpec groups by heading", name: "tasks.md",
		content: "## 1. Store\n- [x] 1.1 A\n- [ ] 1.2 B\n## Notes\nText.\n## Last\n- [ ] C\n",
		want:    "1.2 B|Part of: 1. Store; C|; finished 1, passed []",
	},
	{
		about: "OpenSpec without numbers", name: "openspec/changes/loans/tasks.md",
		content: "## Store\n- [ ] A\n## Notes\nText.\n",
		want:    "A|; finished 0, passed []",
	},
	{
		about: "Task Master", name: "tasks.json", content: taskMaster,
		want: "Lend|Out.\n\nTwo weeks.\n\nTest strategy:\nLend one.\n\nSubtasks:\n- Scan\n  The code.|150|[]; " +
			"Return||50|[1]; finished 1, passed []",
		remarkLines: []int{1, 6, 6}, unknownKeys: []string{"complexity"},
	},
	{
		about: "Ralph", name: "prd.json",
		content: `{"branchName": "b", "userStories": [{"id": "US-1", "title": "A", "passes": true, "status": "todo"},
{"id": "US-2", "title": "B", "acceptanceCriteria": ["One", {"Then": "two"}], "priority": 2, "passes": false, "notes": "", "effort": "2h"}]}`,
		want:        "B|Acceptance criteria:\n- One\n- - Then: two|2|[]; finished 1, passed []",
		remarkLines: []int{2},
	},
	{
		about: "beads", name: "issues.jsonl",
		content: `{"id": "l-1", "title": "A", "issue_type": "epic", "design": "Flat."}
{"id": "l-2", "title": "B", "issue_type": "task", "priority": 0, "dependencies": [{"depends_on_id": "l-1", "type": "parent-child"}]}
{"id": "l-3", "title": "C", "issue_type": "task", "dependencies": [{"depends_on_id": "l-2", "type": "blocks"}]}
{"id": "l-4", "title": "D", "issue_type": "task", "status": "tombstone"}`,
		want:        "A|Design:\nFlat.; B||0|[]; C||100|[2]; finished 1, passed []",
		unknownKeys: []string{"issue_type"},
	},
	{
		about: "Backlog.md", name: "task-2.md",
		content: "---\nid: task-2\ntitle: Lend\nstatus: In Progress\nassignee: @ann\ndependencies: [task-1]\n---\n\n" +
			"## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [x] #1 Works\n<!-- AC:END -->\n",
		want:        "Lend|## Acceptance Criteria\n- [x] #1 Works; finished 0, passed []",
		remarkLines: []int{6}, unknownKeys: []string{"assignee"},
	},
	{
		about: "a page with front matter is still a checklist", name: "page.md",
		content: "---\nid: page\ntitle: Chores\nstatus: draft\n---\n- [ ] A\n",
		want:    "A|; finished 0, passed []",
	},
	{
		about: "GitHub's issues", name: "issues.json",
		content: `[{"body": "Two\r\nlines", "id": "I_x", "number": 7, "state": "OPEN", "title": "A", "labels": []},
{"number": 8, "title": "B", "blockedBy": {"nodes": [{"number": 7}], "totalCount": 1}}, {"number": 9, "state": "CLOSED", "title": "C"}]`,
		want:        "A|Two\nlines\n\nIssue #7; B|Issue #8|100|[1]; finished 1, passed []",
		unknownKeys: []string{"labels"},
	},
}

func TestTheFilesOfOtherToolsNeedNoFlag(t *testing.T) {
	for _, file := range toolFiles {
		for way, data := range resave.Ways(file.content) {
			list, err := readNew(file.name, data, "")
			got, want := summary(list), file.want
			var lines []int
			for _, remark := range list.Remarks {
				lines = append(lines, remark.Line)
			}
			if way == "blank lines around" {
				// The lines have other numbers.
				got, _, _ = strings.Cut(got, ", passed")
				want, _, _ = strings.Cut(want, ", passed")
				lines = file.remarkLines
			}
			if err != nil || got != want || !slices.Equal(lines, file.remarkLines) || !slices.Equal(list.UnknownKeys, file.unknownKeys) {
				t.Errorf("%s, %s:\n got %q, %v, %v, %v\nwant %q", file.about, way, got, list.Remarks, list.UnknownKeys, err, want)
			}
		}
	}
}

func TestATagChoosesOneList(t *testing.T) {
	for _, c := range []struct{ content, tag, want string }{
		{taskMaster, "Later", "Fines"},
		{`{"only": {"tasks": ["A"]}}`, "", "A"},
		{taskMaster, "soon", `a.json: it has no tag "soon"; choose one with --tag: "later", "master"`},
		{`["A"]`, "later", "a.json: it has no tags; leave out --tag"},
	} {
		f, err := Read("a.json", []byte(c.content), Options{Tag: c.tag})
		got := fmt.Sprint(err)
		if err == nil {
			got = f.entries[0].Title
		}
		if got != c.want {
			t.Errorf("the tag %q gives %s, want %s", c.tag, got, c.want)
		}
	}
}

func TestOnlyAMisspelledKeyIsRefused(t *testing.T) {
	for key, refused := range map[string]bool{
		"priorty": true, "stauts": true, "Depend-On": true, "dependancis": true, "descrpitin": true, "acceptanceCritera": true, "chek": true,
		"owner": false, "votes": false, "mode": false, "stage": false, "date": false, "completedAt": false, "dependents": false, "titles": false,
	} {
		list, err := readNew("a.yaml", []byte("- title: a\n  "+key+": b\n"), "")
		if refused != strings.Contains(fmt.Sprint(err), "misspelling") || !refused && !slices.Equal(list.UnknownKeys, []string{key}) {
			t.Errorf("%s gives %v, %v", key, list.UnknownKeys, err)
		}
	}
}

func TestAToolsLongTitleMovesToTheDescription(t *testing.T) {
	long := "T001 " + strings.Repeat("word ", 300) + "end"
	list, err := readNew("tasks.md", []byte("- [ ] "+long), "")
	if err != nil || list.Drafts[0].Description != long {
		t.Errorf("got %+v, %v", list.Drafts, err)
	}
}
