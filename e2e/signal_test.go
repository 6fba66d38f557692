package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
)

// forgetful commits a.txt, and b.txt only once it is handed back. It says
// TASK_DONE every time.
const forgetful = `
	echo "$BELAY_ATTEMPT" >>"$WORK/turns"
	if [ ! -e a.txt ]; then echo a >a.txt; echo b >b.txt; git add a.txt; git commit -qm a a.txt; fi
	if [ "$BELAY_TURN" = 2 ]; then git add b.txt; git commit -qm b b.txt; fi
	echo TASK_DONE`

// addUsersEdits leaves a staged, an unstaged and an untracked change.
func (s scene) addUsersEdits() {
	s.sh(`echo staged >README.md; git add README.md; echo unstaged >README.md; echo untracked >scratch.txt`)
}

// recovered holds the invariants of a finished task, whatever befell its runs.
func (s scene) recovered(attempts int) {
	s.Helper()
	s.stands(standing{"done", "", attempts})
	s.prints(`git log --format=%s`, "b\na\nstart\n")
	s.prints(`git status --porcelain; git show :README.md; cat README.md scratch.txt`, "MM README.md\n?? scratch.txt\nstaged\nunstaged\nuntracked\n")
	s.prints(`git fsck --no-dangling; git vault fsck --no-dangling; find .git -name '*.lock'; `+locksInVault+`; belay decision list --json`, "[]\n")
	s.prints(`tail -n 1 "$WORK/turns"`, fmt.Sprintln(attempts))
	s.matches(s.sh("belay task show 1"), `Commits: +2 `)
	s.matches(s.sh("belay status"), `State: idle`)

	events := s.sh("belay events")
	count := func(kind string) int { return strings.Count(events, "  "+kind+" ") }
	if count("task_done") != 1 || count("task_started") != attempts || count("task_aborted") != attempts-1 ||
		count("session_started") != count("session_ended")+count("session_paused") {
		s.Errorf("the journal does not end each attempt and each run once:\n%s", events)
	}
}

// hangs is shell that holds the scene's lifeline and, until $WORK/go exists, does not end.
const hangs = `
	exec 8>"$WORK/lifeline"; touch "$WORK/hanging"; ` + untilGo

// lifeline returns a function that reports whether any process still holds
// $WORK/lifeline open. Unlike a pid, a pipe is not fooled by a zombie.
func (s scene) lifeline() (held func() bool) {
	s.check(syscall.Mkfifo(s.path("lifeline"), 0o600))
	fd, err := syscall.Open(s.path("lifeline"), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	s.check(err)
	s.Cleanup(func() { s.check(syscall.Close(fd)) })
	return func() bool {
		_, err := syscall.Read(fd, make([]byte, 1))
		if errors.Is(err, syscall.EAGAIN) {
			return true
		}
		s.check(err)
		return false
	}
}

func TestSignalStopsTheRunCleanly(t *testing.T) {
	t.Parallel()
	// Under nohup, belay would inherit an ignored HUP unless it is handled here.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	t.Cleanup(func() { signal.Stop(hangups) })

	for name, tt := range map[string]struct {
		signal       syscall.Signal
		agent, check string
	}{
		"INT in a turn":      {syscall.SIGINT, forgetful + hangs, "true"},
		"TERM in a turn":     {syscall.SIGTERM, forgetful + hangs, "true"},
		"HUP in a turn":      {syscall.SIGHUP, forgetful + hangs, "true"},
		"INT in the check":   {syscall.SIGINT, forgetful, notOnTheBase + hangs},
		"agent exits with 0": {syscall.SIGTERM, "trap 'exit 0' TERM" + forgetful + hangs, "true"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, tt.agent)
			s.addUsersEdits()
			s.sh("belay require-check '" + tt.check + "'")
			held := s.lifeline()
			run := s.start("exec belay run")
			s.await(`[ -e "$WORK/hanging" ]`)
			s.check(run.Process.Signal(tt.signal))
			stdout, _ := run.exits(128 + int(tt.signal))
			s.matches(stdout, `pending \(interrupted\) .* belay run\n`)
			if held() {
				t.Error("a process of the run outlived it")
			}
			s.stands(standing{"pending", "interrupted", 1})
			s.prints(`git vault show $(git vault for-each-ref --format='%(refname)' refs/belay/recovered):b.txt`, "b\n")
			s.sh(`touch "$WORK/go"; belay run --max-failures 1`)
			s.recovered(2)
		})
	}
}

func TestSignalEndsTheRetryWait(t *testing.T) {
	s := newScene(t, "echo b >b.txt; echo TASK_DONE")
	run := s.start("exec belay run --retry-wait 1h")
	s.await("belay events | grep session_waiting")
	s.check(run.Process.Signal(syscall.SIGINT))
	run.exits(130)
	s.stands(standing{"pending", "uncommitted_work", 1})
}

// The agent has committed everything and said TASK_DONE when belay is killed.
func TestNextRunEndsWhatAKilledOneLeft(t *testing.T) {
	s := newScene(t, `
		if [ "$BELAY_ATTEMPT" = 1 ]; then BELAY_TURN=2; fi`+forgetful+`
		if [ "$BELAY_ATTEMPT" = 1 ]; then `+hangs+`; fi`)
	s.addUsersEdits()
	held := s.lifeline()
	run := s.start("exec belay run")
	s.await(`[ -e "$WORK/hanging" ]`)
	run.killWithWatchdog()
	if !held() {
		t.Fatal("the agent died with belay, so there is nothing to end")
	}
	_, stderr := s.start("belay run").exits(0)
	if held() {
		t.Error("the killed run's agent is still alive")
	}
	s.matches(stderr, `(?s)pending \(interrupted\).*ended \d+ process.*attempt 2 started`)
	s.recovered(2)
}
