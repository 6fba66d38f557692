package soak

import (
	"fmt"
	"slices"
	"testing"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// behindATeammate has a task that must be pushed, and whose merge needs a commit and a check of its own.
func behindATeammate(t *testing.T, gated bool) *scene {
	sc := scenario{
		name: fmt.Sprint("behind-a-teammate-", gated), ends: "done", gated: gated, merges: true, pushed: true,
		setUp: `clean_tree; gate block; belay require-committed pushed; belay require-check 'test -e task-1/work'
			teammate theirs; belay task add 'The task'`,
	}
	if !gated {
		sc.setUp += "; belay review gate --disable"
	}
	return scripted(t, sc, commitsWork, "approve")
}

func TestMergesOnceWhateverCrashes(t *testing.T) {
	t.Parallel()
	points := []crash.Point{
		crash.MergeQueued, crash.MergeRecorded, crash.Merged,
		crash.Pushed, crash.DeliveryRecorded, crash.WorkSaved, crash.OutcomeRecorded,
	}
	for _, tt := range []struct {
		run   string
		gated bool
		calls string
		quick []crash.Point
	}{
		{"run -j 2", true, "agent review", []crash.Point{crash.Merged}},
		{"run -j 2", false, "agent", nil},
		{"run --git", true, "agent review", nil},
		{"run --git", false, "agent", []crash.Point{crash.Pushed}},
	} {
		for _, point := range points {
			t.Run(fmt.Sprintf("%s, gate %t, %s", tt.run, tt.gated, point), func(t *testing.T) {
				if !slices.Contains(tt.quick, point) {
					suite.FullOnly(t)
				}
				s := behindATeammate(t, tt.gated)
				s.diesIn(belay(tt.run), point)
				s.gives("belay "+tt.run, 0)
				s.shows("belay task show 1", `(?s)Status: +done\n.*Commits: +1\b`)
				s.called(tt.calls)
				s.published("main")
				s.prints("git log --format=%s main | sort; git status -sb; git branch --list 'belay/*'",
					"Merge task 1: The task\nStart\nTask 1\nTheirs\n## main...origin/main")
				s.prints("cat task-1/work theirs", s.sh(journaled("wrote task-1/work"))+"\ntheirs")
				s.recordedOnce("task_merged")
				s.recordedOnce("push_delivered")
				s.verify()
			})
		}
	}
}

func TestMergesPushLeavesOutWhatTheUserAddsAfterACrash(t *testing.T) {
	s := behindATeammate(t, true)
	s.diesIn(belay("run -j 2"), crash.Merged)
	s.gives(usersCommit+"belay run -j 2", 0)
	s.published("main~")
	s.pushed = false // The tip is the user's.
	s.verify()
}

func TestMergesCheckIsRepeatedAfterAKill(t *testing.T) {
	t.Parallel()
	for run, gated := range map[string]bool{"run -j 2": true, "run --git": false} {
		t.Run(run, func(t *testing.T) {
			s := behindATeammate(t, gated)
			// The first check lets the clock move on, so that belay's merge is dated after the agent's last turn.
			s.sh(`belay require-check 'if [ -e theirs ]; then echo check >>"$STAGE/checks"; ` + once(killsBelay) + `; else sleep 1; fi'`)
			s.play([]step{belay(run).exiting(killed)})
			s.prints("git log --format=%s main", "Start")
			s.gives("belay "+run, 0)
			s.calledTimes("agent", 1)
			s.prints(`grep -c check "$STAGE/checks"`, "2")
			s.published("main")
			s.verify()
		})
	}
}
