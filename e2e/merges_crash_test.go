package e2e

import (
	"fmt"
	"testing"

	"github.com/belay-run/belay/internal/crash"
)

// behindATeammate is a task that must be pushed, and whose merge needs a commit and a check of its own.
func behindATeammate(t *testing.T, gated bool) trial {
	s := newTrial(t, "block", `echo work >>a.txt; git add a.txt; git commit -qm work`, "approve")
	s.sh(`belay require-committed pushed; belay require-check 'test -e a.txt'
		git clone -q ../remote.git ../other; cd ../other; echo theirs >b.txt; git add b.txt; git commit -qm theirs; git push -q; : >../received`)
	if !gated {
		s.sh("belay review gate --disable")
	}
	return s
}

func TestMergesOnceWhateverCrashes(t *testing.T) {
	t.Parallel()
	points := []crash.Point{
		crash.MergeQueued, crash.MergeRecorded, crash.Merged,
		crash.Pushed, crash.DeliveryRecorded, crash.WorkSaved, crash.OutcomeRecorded,
	}
	for _, run := range []string{"run -j 2", "run --git"} {
		for calls, gated := range map[string]bool{"agent review": true, "agent": false} {
			for _, point := range points {
				t.Run(fmt.Sprintf("%s, gate %t, %s", run, gated, point), func(t *testing.T) {
					s := behindATeammate(t, gated)
					s.diesIn(run, point)
					s.sh("belay " + run)
					s.shows("belay task show 1", `(?s)Status: +done\n.*Commits: +1\b`)
					s.called(calls)
					s.published("main")
					s.prints("git log --format=%s main | sort; git status -sb; git branch --list 'belay/*'; cat a.txt b.txt",
						"Merge task 1: The task\nstart\ntheirs\nwork\n## main...origin/main\nwork\ntheirs\n")
					s.recordedOnce("task_merged")
					s.recordedOnce("push_delivered")
				})
			}
		}
	}
}

func TestMergesPushLeavesOutWhatTheUserAddsAfterACrash(t *testing.T) {
	s := behindATeammate(t, true)
	s.diesIn("run -j 2", crash.Merged)
	s.sh("git commit -q --allow-empty -m mine; belay run -j 2")
	s.published("main~")
}

func TestMergesCheckIsRepeatedAfterAKill(t *testing.T) {
	t.Parallel()
	for run, gated := range map[string]bool{"run -j 2": true, "run --git": false} {
		t.Run(run, func(t *testing.T) {
			s := behindATeammate(t, gated)
			// The first check lets the clock move on, so that belay's merge is dated after the agent's last turn.
			s.sh(`belay require-check 'if [ -e b.txt ]; then echo check >>"$WORK/checks"; ` + untilGo + `; else sleep 1; fi'`)
			first := s.start("exec belay " + run)
			s.await(`[ -s "$WORK/checks" ]`)
			s.check(first.Process.Kill())
			first.exits(killed)
			s.prints("git log --format=%s main; touch ../go", "start\n")
			s.sh("belay " + run)
			s.prints("grep -c agent ../calls; grep -c check ../checks", "1\n2\n")
			s.published("main")
		})
	}
}
