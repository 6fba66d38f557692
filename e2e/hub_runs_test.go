package e2e

import (
	"encoding/json"
	"syscall"
	"testing"
)

const waitingAgent = `echo work >"task-$BELAY_TASK_ID"; touch "$WORK/at-work"
until [ -e "$WORK/go" ] || [ ! -d "$WORK" ]; do sleep 0.02; done
git add .; git commit -qm work; echo TASK_DONE`

func TestARunOutlivesTheHub(t *testing.T) {
	s := newScene(t, waitingAgent)
	h := s.serve("")
	h.gives("POST /api/run", "", 200, `"pid":[1-9]`)
	s.await("test -e $WORK/at-work")
	h.gives("POST /api/run", "", 409, "a run is already going")
	h.gives("POST /api/tasks/1/skip", "", 409, "belay task stop 1")
	h.end()

	h = s.serve("")
	h.gives("GET /api/status", "", 200, `"state":"running"`)
	h.gives("POST /api/run/stop", `{"after_task": true}`, 200, `"ended":false`)
	s.sh("touch $WORK/go")
	s.await("belay status | grep -q 'State: idle'")
	h.gives("GET /api/tasks?status=done", "", 200, `^\[{"id":1,`)
	h.gives("GET /api/tasks/1/diff", "", 200, `\+work`)
	h.gives("GET /api/tasks/1/provenance", "", 200, `"reproducible":true`)
	h.gives("GET /api/tasks/1/reproductions", "", 200, `^\[\]`)
}

func TestTheHubRecoversADeadRun(t *testing.T) {
	s := newScene(t, waitingAgent)
	h := s.serve("")
	var run struct{ PID int }
	s.check(json.Unmarshal([]byte(h.gives("POST /api/run", "{}", 200, "")), &run))
	s.await("test -e $WORK/at-work")
	s.check(syscall.Kill(run.PID, syscall.SIGKILL))
	// Commands that only read recover nothing.
	s.await("belay events | grep -q 'was killed'")
	s.stands(standing{"pending", "interrupted", 1})
	s.prints("cat task-1", "work\n")
	h.gives("GET /", "", 200, `(?s)Needs you.*>interrupted<.*?The task</a>`)

	s.sh("rm $WORK/at-work")
	h.gives("POST /api/run", "", 200, "")
	s.await("test -e $WORK/at-work")
	h.gives("POST /api/run/stop", "", 200, `"ended":true`)
	s.stands(standing{"pending", "interrupted", 2})
}

func TestTheHubKeepsToStrictModeAndTheQuota(t *testing.T) {
	s := newScene(t, "touch $WORK/ran")
	h := s.serve("")
	h.gives("POST /api/run", `{"jobs": 257}`, 422, "jobs")
	h.gives("PATCH /api/settings", `{"max_concurrent_tasks": 2}`, 200, "")
	h.prints("belay config get max_concurrent_tasks", "2\n")
	h.gives("PATCH /api/settings", `{"max_concurrent_tasks": 2.5}`, 400, "max_concurrent_tasks")
	h.gives("PATCH /api/settings", `{"model": ["a"]}`, 422, "model")
	h.gives("PATCH /api/settings", `{"model": null}`, 422, "model")
	h.gives("POST /api/run", `{"jobs": 3}`, 409, "over max_concurrent_tasks")
	h.gives("POST /api/run", `{"jobs": -1}`, 422, "jobs")
	h.gives("POST /api/run", `{"executor": "moon"}`, 422, "sandbox")
	h.gives("POST /api/run", `{"task": 9}`, 404, "task 9")
	h.gives("PATCH /api/settings", `{"executor.kind": "sandbox"}`, 200, "")
	h.answers(409, s.token("operator"), "POST /api/run", `{"executor": "host"}`)
	h.gives("PATCH /api/settings", `{"executor.allow_host": false}`, 200, "")
	h.gives("POST /api/run", `{"executor": "host"}`, 409, "nothing runs on the host")
	h.gives("PATCH /api/settings", `{"no.such": "1"}`, 400, "no.such")
	s.sh("test ! -e $WORK/ran")
}

func TestARunFromTheHubKeepsTheModeOfTheOneBefore(t *testing.T) {
	s := newScene(t, "echo $BELAY_ROLE >>$WORK/roles; echo TASK_FAILED")
	s.sh("! belay run --multi-agent; belay task reset 1; rm $WORK/roles")
	s.serve("").gives("POST /api/run", `{"jobs": 2}`, 200, "")
	s.await("belay task list | grep -q failed && belay status | grep -q 'State: idle'")
	s.prints("head -1 $WORK/roles", "architect\n")
}

func TestTheHubChangesTasksAndOptions(t *testing.T) {
	h := newScene(t, "").serve("")
	h.gives("PATCH /api/options", `{"committed": false}`, 200, `"committed":false,"pushed":false`)
	h.gives("PATCH /api/options", `{"pushed": true}`, 200, `"committed":true,"pushed":true`)
	h.gives("PATCH /api/options", `{"committed": false}`, 200, "")
	h.prints("belay status --json | grep require_committed", "  \"require_committed\": \"off\",\n")
	h.gives("PATCH /api/options", `{"committed": true}`, 200, `"committed":true,"pushed":true`)

	h.gives("POST /api/tasks", `{"title": "100% of it", "depends_on": [1]}`, 200, `"id":2`)
	h.gives("POST /api/tasks", `{"title": " "}`, 400, "title")
	h.gives("PATCH /api/tasks/1", `{"depends_on": [2]}`, 400, "")
	h.gives("PATCH /api/tasks/1", `{"check": "true"}`, 422, "unexpected property")
	h.gives("POST /api/tasks/1/skip", "", 200, `"status":"skipped"`)
	h.gives("GET /api/tasks?q=%25+OF", "", 200, `^\[{"id":2,`)
	h.gives("GET /api/tasks?after=2", "", 200, `^\[\]`)
	h.gives("POST /api/tasks/1/reset", `{"note": "again"}`, 200, `"guidance":\["again"\]`)
	h.gives("GET /api/events?task=1&limit=1", "", 200, `^\[{[^{]*"task_reset".*"by":"[^"]+, in the hub"`)
}

func TestAnAdminOverrulesAReviewInTheHub(t *testing.T) {
	s := newScene(t, "echo work >f; git add f; git commit -qm work; git push -q || true; echo TASK_DONE")
	s.sh(`git init -q --bare ../remote.git; git remote add origin ../remote.git; git push -qu origin main
		echo '{"verdict": "request_changes", "summary": "No.", "findings": []}' >$WORK/verdict
		belay review gate --enable --mode block --command 'cat >/dev/null; cat $WORK/verdict'; ! belay run`)
	h := s.serve("")
	h.gives("GET /tasks", "", 200, "review: not published")
	h.gives("POST /api/tasks/1/review/approve", `{"reason": " "}`, 422, "")
	h.gives("POST /api/tasks/1/review/approve", `{"reason": "--it is fine"}`, 200, "")
	s.await("belay task list | grep -q done")
	s.prints("git -C ../remote.git log -1 --format=%s main", "work\n")
	h.gives("GET /tasks/1", "", 200, `--it is fine`)
	h.gives("GET /api/tasks/1", "", 200, `"overrule":{"by":"the owner, in the hub","reason":"--it is fine"`)
}
