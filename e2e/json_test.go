package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

// has requires each key of want in object, with a value whose JSON matches the pattern.
func (s scene) has(object map[string]json.RawMessage, want map[string]string) {
	s.Helper()
	for key, pattern := range want {
		s.matches(key+": "+string(object[key]), fmt.Sprintf(`(?s)\A%s: (%s)\z`, key, pattern))
	}
}

type jsonObject = map[string]json.RawMessage

func TestJSONKeepsTheContract(t *testing.T) {
	s := newScene(t, "echo half >a.txt; echo TASK_DONE")
	s.prints("belay decision list --json; belay salvage list --json", "[]\n[]\n")
	var object jsonObject
	s.decode("belay status --json", &object)
	s.has(object, map[string]string{"state": `"idle"`, "pause_reason": `""`, "open_decisions": `0`})

	s.start("belay run --max-failures 1").exits(3)
	const ref = `"refs/belay/recovered/1/task-1/[0-9a-f]{12}"`
	task := map[string]string{
		"id": `1`, "title": `"The task"`, "status": `"pending"`, "reason": `"uncommitted_work"`,
		"attempts": `1`, "notes": `\[\]`, "diagnosis": `".*a\.txt.*"`,
	}
	for script, want := range map[string]map[string]string{
		"belay task show 1 --json": task,
		"belay status --json":      {"state": `"paused"`, "pause_reason": `".+"`, "require_committed": `"committed"`, "open_decisions": `1`},
	} {
		var object jsonObject
		s.decode(script, &object)
		s.has(object, want)
	}
	for script, want := range map[string]map[string]string{
		"belay task list --json":     task,
		"belay decision list --json": {"id": `1`, "task_id": `1`, "question": `".*a\.txt.*"`, "ref": ref},
		"belay salvage list --json":  {"ref": ref, "commit": `"[0-9a-f]{40}"`, "task_id": `1`, "complete": `true`},
	} {
		var list []jsonObject
		if s.decode(script, &list); len(list) != 1 {
			t.Fatalf("%s lists %d, want 1", script, len(list))
		}
		s.has(list[0], want)
	}

	events := s.sh("belay events --json")
	s.matches(events, `(?s)"type":"task_aborted","task_id":1,.*"type":"session_paused"`)
	for i, line := range strings.Split(strings.TrimSpace(events), "\n") {
		var event jsonObject
		s.check(json.Unmarshal([]byte(line), &event))
		s.has(event, map[string]string{"seq": fmt.Sprint(i + 1), "type": `"[a-z_]+"`, "task_id": `1|null`, "detail": `\{.+\}`})
		s.check(json.Unmarshal(event["time"], new(time.Time)))
	}
}

func TestEveryCommandThatShowsTakesJSON(t *testing.T) {
	s := newScene(t, `echo half >a.txt; test -e "$WORK/go"; git add a.txt; git commit -qm a; echo TASK_DONE`)
	s.start("belay run").exits(1)
	for _, args := range []string{
		"version", "status", "cost", "doctor", "config show", "config get provider", "config set effort low", "require-committed",
		"require-check true", "test", "task add Two", "task edit 2 --priority 3", "task skip 2", "task reset 2", "task remove 2",
		"task list", "task log 1", "task diff 1", "decision show 1", "salvage now",
		`salvage show $(git vault for-each-ref --count=1 --format='%(refname)' refs/belay/recovered)`, "decision resolve 1 recover", "run",
	} {
		stdout := s.sh(`touch "$WORK/go"; belay ` + args + " --json")
		if key := regexp.MustCompile(`(?m)^\s*"\w*[A-Z-][\w-]*":`).FindString(stdout); key != "" || !json.Valid([]byte(stdout)) {
			t.Errorf("belay %s did not print one JSON value with snake_case keys:\n%s", args, stdout)
		}
	}
}

func TestTaskJSONHasReview(t *testing.T) {
	s := newScene(t, "")
	var object jsonObject
	s.decode("belay task show 1 --json", &object)
	s.has(object, map[string]string{"review": "null"})
}
