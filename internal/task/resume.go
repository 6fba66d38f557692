package task

import "github.com/belay-run/belay/internal/git/oid"

// Facts are what an attempt finds in git as it starts on work that is already finished:
// after a review or a delivery that was cut off, or after belay review retry or approve.
// As an [Event], they are applied by [Resume].
type Facts struct {
	// Reopened says that a person has asked for the gate again, so that no agent may be called.
	Reopened bool
	// Head is the commit that is checked out.
	Head oid.ID
	// Complete says that the task has commits, and nothing outstanding.
	Complete bool
	// Moved says that a reviewed ref has changed since, and Lost that one no longer contains what was reviewed.
	Moved, Lost bool
	// Outdated says that the gate in force now would not have given the approval.
	Outdated bool
	// Blocked says that a push was refused for a cause that only another review can lift.
	Blocked bool
	// Dropped says that pushes of the agent's were thrown away, and only the agent can make them again.
	Dropped bool
}

// Resume returns s at the first step that still has to be taken. It keeps only the passes that the facts bear out.
func Resume(s State, f Facts) State {
	approvalHolds := s.Approved() && !f.Lost && !f.Outdated
	unchanged := !f.Moved && !f.Lost && s.Progress.Candidate == f.Head
	next := s.clone()
	p := &next.Progress
	switch {
	case f.Dropped && !f.Reopened:
		p.Step = Work
		clear(p.Passed)
	// Commits that others added after an interruption stay out of the delivery. A person's retry asks for them.
	case approvalHolds && (!f.Reopened || unchanged && !f.Blocked):
		p.Step = Deliver
	case f.Reopened && unchanged && s.HasPassed(Check):
		// The pushes are planned again, and may be other than those that the guards have read.
		p.Step = Guards
		Withdraw{}.apply(&next)
	case f.Reopened, f.Complete && (s.Approved() || s.HasPassed(Guards) && s.Progress.Candidate == f.Head):
		p.Step, p.Candidate, p.Passed = Check, f.Head, map[Step]oid.ID{Work: f.Head}
	default:
		p.Step = Work
		clear(p.Passed)
	}
	return next
}

func (f Facts) apply(s *State) bool {
	if !s.at(Work) {
		return false
	}
	*s = Resume(*s, f)
	return true
}
