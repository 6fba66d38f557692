package soak

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// oneTask is run in place, beside the user's edits.
var oneTask = scenario{name: "one-task", setUp: `belay task add 'The task'`, ends: "done"}

// forgetful commits its work, and its draft only once it is handed back. It says TASK_DONE every time.
const forgetful = `
	if [ ! -e $dir/work ]; then write work; write draft; git add $dir/work; git commit -qm work $dir/work; fi
	if [ "$BELAY_TURN" = 2 ]; then git add $dir/draft; git commit -qm draft $dir/draft; fi`

// recovered requires that the forgetful agent's task is finished, whatever befell its runs.
func (s *scene) recovered(attempts int) {
	s.Helper()
	s.stands(standing{"done", "", attempts})
	s.prints(`git log --format=%s`, "draft\nwork\nStart")
	s.prints(`git status --porcelain; `+usersEdits, "MM README.md\n?? notes\nstaged\nunstaged\nuntracked")
	s.prints(`git fsck --no-dangling; find .git "$(git vault rev-parse --absolute-git-dir)/refs" -name '*.lock'; belay decision list --json`, "[]")
	s.prints(journaled("called agent")+" | tail -n 1", fmt.Sprint(attempts))
	s.shows("belay task show 1", `Commits: +2 `)
	s.shows("belay status", `State: idle`)

	events := s.sh("belay events")
	count := func(kind string) int { return strings.Count(events, "  "+kind+" ") }
	if count("task_done") != 1 || count("task_started") != attempts || count("task_aborted") != attempts-1 ||
		count("session_started") != count("session_ended")+count("session_paused") {
		s.Errorf("the events do not end each attempt and each run once:\n%s", events)
	}
}

func TestRunRecoversFromEachCrashPoint(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		// deaths are those of one run after another.
		deaths   []crash.Point
		attempts int
		quick    bool
	}{
		{deaths: []crash.Point{crash.RunRecorded}, attempts: 1},
		{deaths: []crash.Point{crash.StartSaved}, attempts: 1},
		{deaths: []crash.Point{crash.AttemptRecorded}, attempts: 2},
		{deaths: []crash.Point{crash.TurnEnded}, attempts: 2},
		{deaths: []crash.Point{crash.HandBackRecorded}, attempts: 2},
		{deaths: []crash.Point{crash.WorkEnded}, attempts: 2},
		{deaths: []crash.Point{crash.CheckRecorded}, attempts: 2},
		{deaths: []crash.Point{crash.CheckEnded}, attempts: 2, quick: true},
		{deaths: []crash.Point{crash.WorkSaved}, attempts: 2},
		{deaths: []crash.Point{crash.OutcomeRecorded}, attempts: 1},
		// Recovery itself is killed, in each of its gaps.
		{deaths: []crash.Point{crash.TurnEnded, crash.RecoveryEnded, crash.WorkSaved, crash.OutcomeRecorded, crash.RunRecorded}, attempts: 2, quick: true},
	} {
		t.Run(strings.Trim(fmt.Sprint(tt.deaths), "[]"), func(t *testing.T) {
			if !tt.quick {
				suite.FullOnly(t)
			}
			s := scripted(t, oneTask, forgetful)
			s.sh(`belay require-check 'git cat-file -e HEAD:task-1/draft && echo $$ >coverage.out'`)
			for _, point := range tt.deaths {
				s.diesIn(belay("run"), point)
			}
			s.shows("belay status", `State: idle`)
			s.gives("belay run --max-failures 1; rm coverage.out", 0)
			s.recovered(tt.attempts)
			s.verify()
		})
	}
}

func TestPauseOutlivesACrash(t *testing.T) {
	s := scripted(t, oneTask, `if [ ! -e "$STAGE/mended" ]; then write draft; finish; fi`+forgetful)
	s.diesIn(belay("run --max-failures 1"), crash.PauseRecorded)
	s.stands(standing{"pending", "uncommitted_work", 1})
	s.shows("belay status", `(?s)belay decision resolve 1 recover.*State: paused`)
	s.play([]step{mended("--max-failures 1")})
	s.recovered(2)
	s.verify()
}
