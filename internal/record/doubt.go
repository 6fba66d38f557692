package record

import (
	"slices"

	"github.com/belay-run/belay/internal/task"
)

// Doubt is a reason for a person to look at a task that is done. It reads on from "done, and".
type Doubt string

// The doubts.
const (
	Flagged           Doubt = "flagged"
	Overruled         Doubt = "its review was overruled"
	Unapproved        Doubt = "its review did not approve"
	Unchanged         Doubt = "it changed nothing"
	Unchecked         Doubt = "it shared a directory, so its work was not checked"
	FollowUpUnchanged Doubt = "its follow-up changed nothing"
	FollowUpLeft      Doubt = "work of a follow-up that was given up is still on your branch"
	NotBroughtBack    Doubt = "its work from before it waited could not be brought back"
)

// Doubts lists those about the task. It is empty for one that is not done.
func (t *Task) Doubts() (doubts []Doubt) {
	if t.Status != task.Done {
		return nil
	}
	add := func(doubt Doubt, holds bool) {
		if holds && !slices.Contains(doubts, doubt) {
			doubts = append(doubts, doubt)
		}
	}
	add(Flagged, len(t.Flags) > 0)
	// Each result was reviewed by itself.
	for _, s := range append(slices.Clip(t.Earlier), t.Standing()) {
		if s.Review != nil {
			add(Overruled, s.Review.Verdict == task.Overruled)
			add(Unapproved, s.Review.Verdict != task.Overruled && !s.Review.Verdict.Approves())
		}
	}
	add(Unchanged, t.Reason == task.NoChanges)
	add(Unchecked, t.Place.Isolation == task.SharedTree)
	for _, doubt := range t.Work.Doubts {
		add(doubt, true)
	}
	return doubts
}
