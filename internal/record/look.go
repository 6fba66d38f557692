package record

import (
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/task"
)

// Doubts says why a task that is done deserves a person's look. It is empty if nothing does.
func Doubts(reason task.Reason, review *gate.Review, flags []task.Flag) (doubts []string) {
	if len(flags) > 0 {
		doubts = append(doubts, "flagged")
	}
	if review != nil && review.Verdict == task.Overruled {
		doubts = append(doubts, "its review was overruled")
	} else if review != nil && !review.Verdict.Approves() {
		doubts = append(doubts, "its review did not approve")
	}
	if reason == task.NoChanges {
		doubts = append(doubts, "it changed nothing")
	}
	return doubts
}
