package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func TestMany(t *testing.T) { tell(t, "testdata/many") }

// busy leaves a file and says so, and commits it once it is let go.
const busy = `
	echo "work $BELAY_TASK_ID" >>"task-$BELAY_TASK_ID"; echo "Editing task-$BELAY_TASK_ID"; touch "$WORK/began-$BELAY_TASK_ID"
	` + untilGo + `
	git add .; git commit -qm "Task $BELAY_TASK_ID"; echo TASK_DONE`

const threeBegan = `[ -e ../began-1 ] && [ -e ../began-2 ] && [ -e ../began-3 ]`

func TestCtrlCWithSeveralRunning(t *testing.T) {
	s := newScene(t, `exec 8>"$WORK/lifeline"`+busy)
	s.sh("belay task add Second; belay task add Third; belay task add Fourth")
	held := s.lifeline()
	run := s.start("exec belay run -j 3")
	s.await(threeBegan)
	s.check(run.Process.Signal(syscall.SIGINT))
	stdout, stderr := run.exits(130)
	if held() {
		t.Error("an agent outlived the run")
	}
	s.matches(stdout, `(?s)(pending \(interrupted\).*){3}nothing is lost`)
	s.lacks(stderr, "task 4")
	s.prints("git worktree list --porcelain | grep -c '^locked belay: task'", "3\n")

	// Each goes on in its worktree, even in a run that was not asked for worktrees.
	s.sh(`touch "$WORK/go"; belay run`)
	s.prints("git status --short; cat task-*", "work 1\nwork 1\nwork 2\nwork 2\nwork 3\nwork 3\nwork 4\n")
}

func TestKilledSharedTreeRunKnowsItsNeighbours(t *testing.T) {
	// The third task starts over a file of the first's, which is gone by the time of the kill.
	s := newScene(t, `
		await() { until [ "$@" ] || [ ! -d "$WORK" ]; do sleep 0.02; done; }
		case $BELAY_TASK_ID in
		1) echo scratch >scratch; await -e "$WORK/go" ;;
		2) await -e scratch ;;
		3) rm -f scratch; touch "$WORK/removed"; await -e "$WORK/go" ;;
		esac; echo TASK_DONE`)
	s.sh("belay task add Second; belay task add Third")
	run := s.start("exec belay run --shared-tree -j 2")
	s.await("[ -e ../removed ]")
	s.check(run.Process.Kill())
	run.exits(killed)
	s.sh(`belay task skip 1`)
	s.matches(s.sh("belay task show 3"), `interrupted`)
	s.prints("belay decision list --json", "[]\n")
}

func TestLiveViewOfSeveralTasks(t *testing.T) {
	s := newScene(t, busy)
	// The first merge that needs a check stays in it, and the last task queues behind that.
	s.sh(`belay task add Second; belay task add Third
		belay require-check 'if git log -1 --format=%s | grep Merge; then until [ -e "$WORK/merge" ] || [ ! -d "$WORK" ]; do sleep 0.02; done; fi'`)
	_, finish := s.onTerminal("exec belay run -j 3")
	s.await(threeBegan + ` && grep 'Editing task-1' ../screen && grep 'Editing task-2' ../screen && grep 'Editing task-3' ../screen`)
	s.sh(`touch "$WORK/go"`)
	s.await(`grep -E 'merge queue: [123]' ../screen`)
	s.sh(`touch "$WORK/merge"`)
	screen := finish(0)
	s.matches(screen, `3 tasks at a time, each in a worktree`)
	s.matches(screen, `(?s)(merged into main.*){3}OUTCOME`)
}

func TestDemoMergesTasksThatRanSideBySide(t *testing.T) {
	s := newScene(t, "")
	_, remote, _ := strings.Cut(s.sh("belay demo"), "What reached the remote")
	for _, subject := range []string{"Add a French greeting", "Add a German greeting"} {
		s.matches(remote, `(?m)^[0-9a-f]+ `+subject+`$`)
	}
}
