package plan

import (
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	const two = `{"tasks": [{"title": "A", "description": "Use {\"tasks\": 1}."}, {"title": "B", "depends_on": [1]}]}`
	for name, tt := range map[string]struct{ answer, fault string }{
		"bare":                {two, ""},
		"fenced, among prose": {"Here it is:\n```json\r\n" + two + "\r\n```\nTASK_DONE", ""},
		"after a draft":       {`{"tasks": [{"title": "Old"}]}` + "\nBetter:\n" + two, ""},
		"one key a line":      {"{\n \"note\": 1,\n \"Tasks\": [\n  {\n \"title\": \"A\"\n},\n  {\"title\": \"B\", \"depends_on\": [1]}\n]}", ""},
		"a list":              {`[{"title": "A"}, {"title": "B", "depends_on": [1]}]`, ""},
		"prose":               {"First do A, then B.", "no JSON object"},
		"broken after a good": {two + "\n" + `{"tasks": [{"title": "A"`, "broken"},
		"empty":               {`{"tasks": []}`, "no task"},
		"the prompt's echo":   {prompt, "no task"},
		"no title":            {`{"tasks": [{"description": "A"}]}`, "needs a title"},
		"a cycle":             {`{"tasks": [{"title": "A", "depends_on": [2]}, {"title": "B", "depends_on": [1]}]}`, "cycle"},
		"from 0":              {`{"tasks": [{"title": "A"}, {"title": "B", "depends_on": [0]}]}`, "depends on task 0"},
		"too many":            {`{"tasks": [` + strings.Repeat(`{"title": "A"},`, MaxTasks) + `{"title": "A"}]}`, "over 50"},
	} {
		t.Run(name, func(t *testing.T) {
			drafts, err := Read(tt.answer)
			if tt.fault != "" {
				if err == nil || !strings.Contains(err.Error(), tt.fault) {
					t.Errorf("got %v, want an error with %q", err, tt.fault)
				}
			} else if err != nil || len(drafts) != 2 || drafts[1].Title != "B" || len(drafts[1].DependsOn) != 1 {
				t.Errorf("got %+v, %v", drafts, err)
			}
		})
	}
}
