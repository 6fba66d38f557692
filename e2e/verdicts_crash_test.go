package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/belay-run/belay/internal/crash"
)

func (s trial) diesIn(command string, point crash.Point) {
	s.Helper()
	s.start(fmt.Sprintf("exec env BELAY_CRASH_AT=%s belay %s", point, command)).exits(killed)
}

// interrupts sends Ctrl-C once something hangs.
func (s trial) interrupts(command string) {
	s.Helper()
	held := s.lifeline()
	run := s.start("exec belay " + command)
	s.await(`[ -e "$WORK/hanging" ]`)
	s.check(run.Process.Signal(syscall.SIGINT))
	run.exits(130)
	if held() {
		s.Error("a process of the run outlived it")
	}
}

const hangingAnswer = `exec 8>"$WORK/lifeline"; touch "$WORK/hanging"; ` + untilGo

func TestVerdictApprovalIsDeliveredOnce(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		deaths []crash.Point
		calls  string
		sent   bool
	}{
		{[]crash.Point{crash.WorkEnded}, "agent agent review", false},
		{[]crash.Point{crash.ReviewRecorded}, "agent agent review", false},
		{[]crash.Point{crash.ReviewEnded}, "agent review agent review", false},
		{[]crash.Point{crash.VerdictRecorded}, "agent review", false},
		{[]crash.Point{crash.Pushed}, "agent review", true},
		{[]crash.Point{crash.DeliveryRecorded}, "agent review", true},
		{[]crash.Point{crash.WorkSaved}, "agent review", true},
		{[]crash.Point{crash.OutcomeRecorded}, "agent review", true},
		{[]crash.Point{crash.VerdictRecorded, crash.WorkSaved, crash.AttemptRecorded, crash.Pushed, crash.DeliveryRecorded}, "agent review", true},
	} {
		t.Run(fmt.Sprint(tt.deaths), func(t *testing.T) {
			s := newTrial(t, "fix", pushesOnce, "approve")
			for _, point := range tt.deaths {
				s.diesIn("run", point)
			}
			if tt.sent {
				s.published("HEAD")
			} else {
				s.unpublished()
			}
			s.sh("belay run")
			s.shows("belay task show 1", `(?s)Status: +done\n.*Commits: +1 .*: delivered.*last message.*TASK_DONE`)
			s.called(tt.calls)
			s.published("HEAD")
			s.recordedOnce("review")
			s.recordedOnce("push_delivered")
			s.prints("find .git -name 'hold-*'", "")
		})
	}
}

func TestVerdictDeliveredPushIsKnownUnderLaterOnes(t *testing.T) {
	s := newTrial(t, "fix", pushesOnce, "approve")
	s.diesIn("run", crash.Pushed)
	s.sh("git clone -q ../remote.git ../other; cd ../other; git commit -q --allow-empty -m theirs; git push -q")
	s.sh("belay run")
	s.prints("grep -c . ../received; git -C ../remote.git log --format=%s", "2\ntheirs\nwork\nstart\n")
}

func TestVerdictRejectionOutlivesAKill(t *testing.T) {
	t.Parallel()
	for answer, reason := range map[string]string{"reject": "review_rejected", "outage": "review_unavailable"} {
		for _, point := range []crash.Point{crash.VerdictRecorded, crash.WorkSaved} {
			t.Run(answer+" "+string(point), func(t *testing.T) {
				s := newTrial(t, "block", pushesOnce, answer, "approve")
				s.sh("belay task add Next --depends-on 1")
				s.diesIn("run", point)
				s.ends(1, "belay run", "waits for 1")
				s.stands(standing{"failed", reason, 1})
				s.called("agent review")
				s.unpublished()
				s.sh("belay review retry 1")
				s.published("HEAD")
			})
		}
	}
	t.Run("before a fix round", func(t *testing.T) {
		s := newTrial(t, "fix", pushesOnce, "reject", "approve")
		s.diesIn("run", crash.VerdictRecorded)
		s.unpublished()
		s.sh("belay run")
		s.called("agent review agent review")
		s.shows("cat ../prompt.2", "flaw 1")
	})
}

func TestVerdictWhenTheUserActsAfterAKill(t *testing.T) {
	t.Parallel()
	t.Run("amends", func(t *testing.T) {
		s := newTrial(t, "block", pushesOnce, "approve")
		s.diesIn("run", crash.VerdictRecorded)
		s.sh("git tag old; echo amended >a.txt; git commit -qa --amend -m mine; belay run")
		s.called("agent review review")
		s.shows("cat ../review.2", `\+amended`)
		s.published("HEAD")
		s.start("git -C ../remote.git cat-file -e $(git rev-parse old)").exits(1)
	})
	t.Run("commits on top", func(t *testing.T) {
		s := newTrial(t, "block", pushesOnce, "approve")
		s.diesIn("run", crash.VerdictRecorded)
		s.sh("git commit -q --allow-empty -m mine; belay run")
		s.called("agent review")
		s.published("HEAD~")
	})
	t.Run("drops the commit, and the agent builds on it again", func(t *testing.T) {
		s := newTrial(t, "block", `if [ $BELAY_ATTEMPT = 2 ]; then git merge -q old; fi`+pushesWork, "approve", "reject")
		s.diesIn("run", crash.VerdictRecorded)
		s.sh("git tag old; git reset -q --hard HEAD~")
		s.diesIn("run", crash.TurnEnded)
		s.ends(1, "belay run", "review_rejected")
		s.unpublished()
	})
}

func TestVerdictRetryOrApproveIsKilled(t *testing.T) {
	t.Parallel()
	const retry, approve = "review retry 1", "review approve 1 --reason fine"
	for _, tt := range []struct {
		command string
		point   crash.Point
		cleared bool
	}{
		{retry, crash.AttemptRecorded, false}, {retry, crash.ReviewEnded, false}, {retry, crash.VerdictRecorded, true}, {retry, crash.Pushed, true},
		{approve, crash.AttemptRecorded, false}, {approve, crash.VerdictRecorded, true}, {approve, crash.WorkSaved, true},
	} {
		t.Run(tt.command+" "+string(tt.point), func(t *testing.T) {
			s := newTrial(t, "block", pushesWork, "reject", "approve")
			s.ends(1, "belay run", "review_rejected")
			if s.diesIn(tt.command, tt.point); tt.cleared {
				s.sh("belay run")
			} else {
				s.ends(1, "belay run", "review_rejected")
				s.shows("belay task show 1 --json", `"diagnosis": ".*flaw 1`)
				s.unpublished()
				s.sh("belay " + tt.command)
			}
			s.prints("grep -c agent ../calls", "1\n")
			s.published("HEAD")
			if tt.command == approve {
				s.shows("belay task show 1", `overruled the review \(request_changes\): fine`)
			}
		})
	}
}

func TestVerdictIsInterrupted(t *testing.T) {
	t.Parallel()
	t.Run("in an advisory review", func(t *testing.T) {
		s := newTrial(t, "advisory", pushesOnce, hangingAnswer, "approve")
		s.interrupts("run")
		s.stands(standing{"pending", "interrupted", 1})
		s.unpublished()
		s.sh("belay run")
		s.published("HEAD")
		s.recordedOnce("review")
	})
	t.Run("in a retry of new commits", func(t *testing.T) {
		s := newTrial(t, "block", pushesOnce, "reject", hangingAnswer)
		s.ends(1, "belay run", "review_rejected")
		s.sh("git commit -q --allow-empty -m mine")
		s.interrupts("review retry 1")
		s.stands(standing{"failed", "review_rejected", 1})
		s.ends(1, "belay review approve 1 --reason fine", "changed since its review")
		s.unpublished()
	})
}
