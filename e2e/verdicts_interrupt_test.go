package e2e

import (
	"syscall"
	"testing"
)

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

func TestVerdictIsInterrupted(t *testing.T) {
	t.Parallel()
	t.Run("in an advisory review", func(t *testing.T) {
		s := newTrial(t, "advisory", pushesOnce, hangingAnswer, "approve")
		s.interrupts("run")
		s.stands(standing{"pending", "interrupted", 1})
		s.unpublished()
		s.sh("belay run")
		s.published("HEAD")
		s.reviewedOnce()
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
