package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/crash"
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
	s.prints(`git fsck --no-dangling; find .git -name '*.lock'; belay decision list --json`, "[]\n")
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

func (s scene) diesAt(point crash.Point, flags string) {
	s.Helper()
	s.start(fmt.Sprintf("exec env BELAY_CRASH_AT=%s belay run %s", point, flags)).exits(killed)
}

func TestRunRecoversFromEachCrashPoint(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		// deaths are those of one run after another.
		deaths   []crash.Point
		attempts int
	}{
		{[]crash.Point{crash.RunRecorded}, 1},
		{[]crash.Point{crash.StartSaved}, 1},
		{[]crash.Point{crash.AttemptRecorded}, 2},
		{[]crash.Point{crash.TurnEnded}, 2},
		{[]crash.Point{crash.HandBackRecorded}, 2},
		{[]crash.Point{crash.WorkEnded}, 2},
		{[]crash.Point{crash.CheckRecorded}, 2},
		{[]crash.Point{crash.CheckEnded}, 2},
		{[]crash.Point{crash.WorkSaved}, 2},
		{[]crash.Point{crash.OutcomeRecorded}, 1},
		// Recovery itself is killed, in each of its gaps.
		{[]crash.Point{crash.TurnEnded, crash.RecoveryEnded, crash.WorkSaved, crash.OutcomeRecorded, crash.RunRecorded}, 2},
	} {
		t.Run(strings.Trim(fmt.Sprint(tt.deaths), "[]"), func(t *testing.T) {
			s := newScene(t, forgetful)
			s.addUsersEdits()
			s.sh(`belay require-check 'git cat-file -e HEAD:b.txt && echo $$ >coverage.out'`)
			for _, point := range tt.deaths {
				s.diesAt(point, "")
			}
			s.matches(s.sh("belay status"), `State: idle`)
			s.sh("belay run --max-failures 1; rm coverage.out")
			s.recovered(tt.attempts)
		})
	}
}

func TestPauseOutlivesACrash(t *testing.T) {
	s := newScene(t, `if [ ! -e "$WORK/go" ]; then echo b >b.txt; echo TASK_DONE; exit; fi`+forgetful)
	s.addUsersEdits()
	s.diesAt(crash.PauseRecorded, "--max-failures 1")
	s.stands(standing{"pending", "uncommitted_work", 1})
	s.matches(s.sh("belay status"), `(?s)State: paused.*belay decision resolve 1 recover`)
	s.sh(`touch "$WORK/go"; belay run --max-failures 1`)
	s.recovered(2)
}
