package task

import "github.com/belay-run/belay/internal/git/oid"

// Step is one stage of the pipeline.
type Step string

// An attempt takes the steps in this order. A step that the project has not configured passes at once.
const (
	Work    Step = "work"
	Check   Step = "check"
	Guards  Step = "guards"
	Review  Step = "review"
	Deliver Step = "deliver"
	// End follows the last step. Only from there can an attempt finish its task.
	End Step = "end"
)

// Steps lists the steps in order.
func Steps() []Step { return []Step{Work, Check, Guards, Review, Deliver} }

// State is where a task stands.
type State struct {
	Status   Status   `json:"status"`
	Reason   Reason   `json:"reason"`
	Progress Progress `json:"-"`
}

// Progress is how far a task's work has come through the pipeline.
type Progress struct {
	// Step is the one to take next.
	Step Step `json:"step,omitempty"`
	// Candidate is the commit that the agent's work ended on. It is empty outside a repository.
	Candidate oid.ID `json:"candidate,omitempty"`
	// Passed names the commit that each step last passed. A pass counts only while that is the candidate.
	Passed map[Step]oid.ID `json:"passed,omitempty"`
	// Rounds counts how often each step has sent the work back in this attempt, and Limits how often it may.
	Rounds map[Step]int `json:"rounds,omitempty"`
	Limits map[Step]int `json:"limits,omitempty"`
	// Resumes says that a person has sent a message since the last attempt began, so that the next one goes on with its conversation.
	Resumes bool `json:"resumes,omitempty"`
	// Follows is set during a follow-up. It has the reason with which the task was done before.
	Follows *Reason `json:"follows,omitempty"`
	// StoppedIn is the run in which a person has stopped the task. That run does not start it again.
	StoppedIn RunID `json:"stopped_in,omitempty"`
	// Was and WasReason are how an undone task stood before.
	Was       Status `json:"was,omitempty"`
	WasReason Reason `json:"was_reason,omitempty"`
}

// HasPassed reports whether step has passed the candidate.
func (s State) HasPassed(step Step) bool {
	commit, passed := s.Progress.Passed[step]
	return passed && commit == s.Progress.Candidate
}

// Approved reports whether the candidate is past the review, so that only its delivery is left.
func (s State) Approved() bool { return s.HasPassed(Review) }

// Proposal is the commit that can go out as a pull request when the delivery has failed.
// That is the last one to have passed the check, which an unchecked merge may have replaced as the candidate.
func (s State) Proposal() (commit oid.ID, ok bool) {
	commit, checked := s.Progress.Passed[Check]
	return commit, checked && s.Reason == NotDelivered && s.Approved()
}

// MayRevise reports whether step may send the work back to the agent once more.
func (s State) MayRevise(step Step) bool { return s.Progress.Rounds[step] < s.Progress.Limits[step] }

// FollowsUp reports whether the task was done, and has been told more since.
func (s State) FollowsUp() bool { return s.Progress.Follows != nil && s.Status != Undone }

// Stopped reports whether the task is pending because a person has stopped it.
func (s State) Stopped() bool { return s.Status == Pending && s.Progress.StoppedIn != 0 }

// Outcome is the status as people read it, such as "failed (timed_out)".
func (s State) Outcome() string {
	if s.Stopped() {
		return "pending (stopped)"
	}
	if s.Reason == "" {
		return string(s.Status)
	}
	return string(s.Status) + " (" + string(s.Reason) + ")"
}
