package task

import (
	"fmt"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git/oid"
)

// Apply returns the state that follows s after e. If e cannot happen in s, it returns s and an error that reads on from "the task".
func Apply(s State, e Event) (State, error) {
	next := s.clone()
	if e.apply(&next) {
		return next, nil
	}
	what := fmt.Sprintf("take the event %T at the step %q", e, s.Progress.Step)
	switch e.(type) {
	case Start:
		what = "be started"
	case Skip:
		what = "become skipped"
	case Reset:
		what = "become pending"
	case AskStop:
		what = "be stopped"
	}
	return s, fault.Refused.Errorf("is %s and cannot %s", s.Status, what)
}

// clone returns a state whose maps can be written without changing s.
func (s State) clone() State {
	passed, rounds := map[Step]oid.ID{}, map[Step]int{}
	maps.Copy(passed, s.Progress.Passed)
	maps.Copy(rounds, s.Progress.Rounds)
	s.Progress.Passed, s.Progress.Rounds = passed, rounds
	return s
}

func (s *State) at(step Step) bool { return s.Status == InProgress && s.Progress.Step == step }

func (s *State) set(status Status, reason Reason) { s.Status, s.Reason = status, reason }

func (e Start) apply(s *State) bool {
	if e.Reopened && !s.Reason.AtGate() || !e.Reopened && s.Status != Pending {
		return false
	}
	if s.Progress.StoppedIn != 0 && s.Progress.StoppedIn == e.Run {
		return false
	}
	s.Progress.Resumes, s.Progress.StoppedIn = false, 0
	// Passes outlast only an attempt that was cut off. After any other the agent works again.
	if !e.Reopened && !s.Reason.CutsOff() {
		clear(s.Progress.Passed)
	}
	clear(s.Progress.Rounds)
	s.Progress.Step, s.Progress.Limits = Work, e.Limits
	s.set(InProgress, "")
	return true
}

func (e Pass) apply(s *State) bool {
	p := &s.Progress
	// A merge is checked as a part of the delivery.
	checksMerge := e.Step == Check && s.at(Deliver)
	switch {
	case !slices.Contains(Steps(), e.Step), !s.at(e.Step) && !checksMerge:
		return false
	case e.Step == Work:
		clear(p.Passed)
		p.Candidate = e.Commit
	case e.Commit != p.Candidate, e.Step == Deliver && (!s.HasPassed(Check) || !s.Approved()):
		return false
	}
	p.Passed[e.Step] = e.Commit
	if e.Step == Check {
		delete(p.Rounds, Check) // A later failure of the check is another problem, with rounds of its own.
	}
	if !checksMerge {
		p.Step = append(Steps(), End)[slices.Index(Steps(), e.Step)+1]
	}
	return true
}

func (Revise) apply(s *State) bool {
	p := &s.Progress
	if s.Status != InProgress || !s.MayRevise(p.Step) {
		return false
	}
	p.Rounds[p.Step]++
	clear(p.Passed)
	p.Step = Work
	return true
}

func (Steer) apply(s *State) bool {
	if s.Status != InProgress {
		return false
	}
	clear(s.Progress.Passed)
	s.Progress.Step = Work
	return true
}

func (e Merge) apply(s *State) bool {
	if !s.at(Deliver) || !s.Approved() {
		return false
	}
	s.Progress.Candidate = e.Commit
	for _, step := range []Step{Work, Guards, Review} {
		s.Progress.Passed[step] = e.Commit
	}
	return true
}

func (e Land) apply(s *State) bool {
	s.Progress.Passed[Check] = e.Commit
	return Merge(e).apply(s)
}

func (e Finish) apply(s *State) bool {
	if !s.at(End) || slices.ContainsFunc(Steps(), func(step Step) bool { return !s.HasPassed(step) }) {
		return false
	}
	switch {
	case !e.NoChanges:
		s.finish("")
	case s.FollowsUp():
		s.finish(*s.Progress.Follows)
	default:
		s.finish(NoChanges)
	}
	return true
}

func (s *State) finish(reason Reason) {
	s.set(Done, reason)
	s.Progress.Follows, s.Progress.Resumes = nil, false
}

func (e Stop) apply(s *State) bool {
	if s.Status != InProgress || e.Reason.Status() == Done {
		return false
	}
	s.set(e.Reason.Status(), e.Reason)
	return true
}

func (Withdraw) apply(s *State) bool {
	delete(s.Progress.Passed, Review)
	delete(s.Progress.Passed, Deliver)
	return true
}

func (e Tell) apply(s *State) bool {
	if s.Status == InProgress {
		return true
	}
	p := &s.Progress
	// The conversation of an undone task is about work that is gone, and a task that was reset starts afresh.
	p.Resumes = s.Status != Undone && (s.Status != Pending || s.Reason != "" || p.Resumes)
	if s.Status == Done {
		p.Follows = new(s.Reason)
	}
	s.startOverIfUndone()
	if s.Status != Pending {
		s.set(Pending, "")
	}
	if !e.Late {
		p.StoppedIn = 0
	}
	clear(p.Passed)
	return true
}

func (Wait) apply(s *State) bool {
	if s.Status != Pending {
		return false
	}
	s.set(Waiting, NeedsInput)
	return true
}

func (e AskStop) apply(s *State) bool {
	s.Progress.StoppedIn = e.Run
	return s.Status == InProgress || s.Status == Pending
}

func (Skip) apply(s *State) bool {
	s.startOverIfUndone()
	switch {
	case s.Status == Done:
		return false
	case s.FollowsUp():
		s.finish(*s.Progress.Follows)
		clear(s.Progress.Passed)
	default:
		s.set(Skipped, "")
	}
	return true
}

func (Reset) apply(s *State) bool {
	if s.Status == InProgress {
		return false
	}
	s.startOverIfUndone()
	s.set(Pending, "")
	s.Progress.Resumes, s.Progress.StoppedIn = false, 0
	return true
}

// startOverIfUndone ends the follow-up of a task whose earlier result is gone as well.
func (s *State) startOverIfUndone() {
	if s.Status == Undone {
		s.Progress.Follows = nil
	}
}

func (Accept) apply(s *State) bool {
	if s.Status == InProgress {
		return false
	}
	*s = State{Status: Done}
	return true
}

func (Propose) apply(s *State) bool {
	commit, ok := s.Proposal()
	if !ok {
		return false
	}
	s.Progress.Step, s.Progress.Candidate = End, commit
	for _, step := range Steps() {
		s.Progress.Passed[step] = commit
	}
	s.finish("")
	return true
}

func (Undo) apply(s *State) bool {
	if s.Status == InProgress || s.Status == Undone {
		return false
	}
	s.Progress.Was, s.Progress.WasReason = s.Status, s.Reason
	s.set(Undone, "")
	return true
}

func (Redo) apply(s *State) bool {
	if s.Status != Undone {
		return false
	}
	s.set(s.Progress.Was, s.Progress.WasReason)
	s.Progress.Was, s.Progress.WasReason = "", ""
	return true
}

func (e Restore) apply(s *State) bool {
	if s.Status == InProgress || e.State.Status == InProgress {
		return false
	}
	*s = e.State.clone()
	return true
}
