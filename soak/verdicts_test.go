package soak

import (
	"fmt"
	"testing"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// underGate has one task, which is run in place and ends up on the remote.
func underGate(mode string) scenario {
	return scenario{name: "under-gate-" + mode, setUp: `clean_tree; belay task add 'The task'; gate ` + mode, ends: "done", gated: true, pushed: true}
}

func TestVerdictApprovalIsDeliveredOnce(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		deaths      []crash.Point
		calls       string
		sent, quick bool
	}{
		{deaths: []crash.Point{crash.WorkEnded}, calls: "agent agent review"},
		{deaths: []crash.Point{crash.ReviewRecorded}, calls: "agent review"},
		{deaths: []crash.Point{crash.ReviewEnded}, calls: "agent review review", quick: true},
		{deaths: []crash.Point{crash.VerdictRecorded}, calls: "agent review"},
		{deaths: []crash.Point{crash.Pushed}, calls: "agent review", sent: true},
		{deaths: []crash.Point{crash.DeliveryRecorded}, calls: "agent review", sent: true},
		{deaths: []crash.Point{crash.WorkSaved}, calls: "agent review", sent: true},
		{deaths: []crash.Point{crash.OutcomeRecorded}, calls: "agent review", sent: true},
		{
			deaths: []crash.Point{crash.VerdictRecorded, crash.WorkSaved, crash.AttemptRecorded, crash.Pushed, crash.DeliveryRecorded},
			calls:  "agent review", sent: true, quick: true,
		},
	} {
		t.Run(fmt.Sprint(tt.deaths), func(t *testing.T) {
			if !tt.quick {
				suite.FullOnly(t)
			}
			s := scripted(t, underGate("fix"), pushesOnce, "approve")
			for _, point := range tt.deaths {
				s.diesIn(belay("run"), point)
			}
			if tt.sent {
				s.published("HEAD")
			} else {
				s.unpublished()
			}
			s.gives("belay run", 0)
			s.shows("belay task show 1", `(?s)Status: +done\n.*Commits: +1 .*: delivered.*task-1/work`)
			s.called(tt.calls)
			s.published("HEAD")
			s.recordedOnce("review")
			s.recordedOnce("push_delivered")
			s.prints("find .git -name 'hold-*'", "")
			s.verify()
		})
	}
}

func TestVerdictDeliveredPushIsKnownUnderLaterOnes(t *testing.T) {
	s := scripted(t, underGate("fix"), pushesOnce, "approve")
	s.diesIn(belay("run"), crash.Pushed)
	s.sh(`. "$STAGE/functions"; teammate theirs`)
	s.gives("belay run", 0)
	s.prints(journaled("received")+" | grep -c .; git -C ../remote.git log --format=%s", "2\nTheirs\nTask 1\nStart")
	s.verify()
}

func TestVerdictRejectionOutlivesAKill(t *testing.T) {
	t.Parallel()
	for answer, reason := range map[string]string{"reject": "review_rejected", "outage": "review_unavailable"} {
		for _, point := range []crash.Point{crash.VerdictRecorded, crash.WorkSaved} {
			t.Run(answer+" "+string(point), func(t *testing.T) {
				s := scripted(t, underGate("block"), pushesOnce, answer, "approve")
				s.sh("belay task add Next --depends-on 1")
				s.diesIn(belay("run"), point)
				s.matches(s.gives("belay run", 1), "waits for 1")
				s.stands(standing{"failed", reason, 1})
				s.called("agent review")
				s.unpublished()
				s.gives("belay review retry 1", 0)
				s.published("HEAD")
				s.ends = "done, pending"
				s.verify()
			})
		}
	}
	t.Run("before a fix round", func(t *testing.T) {
		s := scripted(t, underGate("fix"), pushesOnce, "reject", "approve")
		s.diesIn(belay("run"), crash.VerdictRecorded)
		s.unpublished()
		s.gives("belay run", 0)
		s.called("agent review agent review")
		s.shows(`cat "$STAGE/prompt.2"`, "flaw 1")
		s.verify()
	})
}

func TestVerdictWhenTheUserActsAfterAKill(t *testing.T) {
	t.Parallel()
	t.Run("amends", func(t *testing.T) {
		s := scripted(t, underGate("block"), pushesOnce, "approve")
		s.diesIn(belay("run"), crash.VerdictRecorded)
		s.gives("git tag old; echo amended >>task-1/work; git commit -qa --amend -m mine; belay run", 0)
		s.called("agent review review")
		s.shows(`cat "$STAGE/review.2"`, `\+amended`)
		s.published("HEAD")
		s.gives("git -C ../remote.git cat-file -e $(git rev-parse old)", 1)
		s.verify()
	})
	t.Run("commits on top", func(t *testing.T) {
		s := scripted(t, underGate("block"), pushesOnce, "approve")
		s.diesIn(belay("run"), crash.VerdictRecorded)
		s.gives(usersCommit+"belay run", 0)
		s.called("agent review")
		s.published("HEAD~")
		s.pushed = false // The tip is the user's.
		s.verify()
	})
	t.Run("drops the commit, and the agent builds on it again", func(t *testing.T) {
		s := scripted(t, underGate("block"), `if [ $BELAY_ATTEMPT = 2 ]; then git merge -q old; fi; `+pushesWork, "approve", "reject", "approve")
		s.diesIn(belay("run"), crash.VerdictRecorded)
		s.sh("git tag old; git reset -q --hard HEAD~")
		s.diesIn(belay("run"), crash.TurnEnded)
		s.matches(s.gives("belay run", 1), "review_rejected")
		s.unpublished()
		s.gives("belay review retry 1", 0)
		s.verify()
	})
}

func TestVerdictRetryOrApproveIsKilled(t *testing.T) {
	t.Parallel()
	commands := map[string]step{"retry": belay("review retry 1"), "approve": {script: overrules + "exec belay review approve 1 --reason fine"}}
	for _, tt := range []struct {
		command         string
		point           crash.Point
		approved, quick bool
	}{
		{command: "retry", point: crash.AttemptRecorded},
		{command: "retry", point: crash.ReviewEnded, quick: true},
		{command: "retry", point: crash.VerdictRecorded, approved: true},
		{command: "retry", point: crash.Pushed, approved: true},
		{command: "approve", point: crash.AttemptRecorded},
		{command: "approve", point: crash.VerdictRecorded, approved: true, quick: true},
		{command: "approve", point: crash.WorkSaved, approved: true},
	} {
		t.Run(tt.command+" "+string(tt.point), func(t *testing.T) {
			if !tt.quick {
				suite.FullOnly(t)
			}
			s := scripted(t, underGate("block"), pushesWork, "reject", "approve")
			s.matches(s.gives("belay run", 1), "review_rejected")
			s.diesIn(commands[tt.command], tt.point)
			if tt.approved {
				s.gives("belay run", 0)
			} else {
				s.matches(s.gives("belay run", 1), "review_rejected")
				s.shows("belay task show 1 --json", `"diagnosis": ".*flaw 1`)
				s.unpublished()
				s.play([]step{commands[tt.command]})
			}
			s.calledTimes("agent", 1)
			s.published("HEAD")
			if tt.command == "approve" {
				s.shows("belay task show 1", `overruled the review \(request_changes\): fine`)
			}
			s.verify()
		})
	}
}
