package e2e

import "testing"

func TestTaskShowListsTheEarlierAttempts(t *testing.T) {
	s := newScene(t, "echo '=== attempt 9'; echo work >>f; git add f; git commit -qm work; echo TASK_DONE")
	s.sh(`belay review gate --enable --mode block --command 'echo "{\"verdict\": \"request_changes\", \"summary\": \"Not yet.\"}"'
		belay run || belay review approve 1 --reason mine; belay task reset 1; belay review gate --disable; belay run`)
	s.matches(s.sh("belay task show 1"), `Earlier attempts\n +1, in run 1: review_rejected; commits \w+\.\.\w+; changes requested: Not yet\.\n`+
		` +1, in run 2: ended; commits \w+\.\.\w+; approved by a person: Not yet\.\n$`)
	s.prints("belay task log 1 | grep '^=== '", "=== attempt 1\n=== attempt 2\n")
}

func TestASuggestedCommandNeverAddressesAnotherProject(t *testing.T) {
	s := newScene(t, "exit 1")
	s.sh("belay run || mkdir ../other; cd ../other; belay init --command true")
	s.matches(s.sh("cd ../other; belay -C ../repo status"), `belay -C \S+/repo task reset 1`)
}

func TestTheRecordNamesWhoAskedInTheHub(t *testing.T) {
	s := newScene(t, "touch $WORK/working; "+untilGo)
	h := s.serve("")
	h.gives("POST /api/tokens", `{"name": "bob", "role": "viewer"}`, 200, "")
	h.gives("GET /api/events?limit=1", "", 200, `"token_changed".*"by":"[^"]+, in the hub"`)
	run := s.start("exec belay run")
	s.await("test -e $WORK/working")
	h.gives("POST /api/run/stop", "", 200, "")
	run.exits(143)
	h.gives("GET /api/events", "", 200, `"stop_asked"[^}]*"by":"[^"]+, in the hub"`)
}
