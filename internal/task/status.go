// Package task is the state machine of a task, and the plain values that it speaks of.
//
// [Apply], [Resume] and [Retry] decide every change of a task's state. They are pure:
// the caller reads git and the clock, and passes in what it found.
package task

// Status is where a task stands.
type Status string

// The statuses.
const (
	Pending    Status = "pending"
	InProgress Status = "in_progress"
	Done       Status = "done"
	Failed     Status = "failed"
	Skipped    Status = "skipped"
	Undone     Status = "undone"
	// Waiting is a task that cannot go on until a person has decided.
	Waiting Status = "waiting"
)

// Statuses lists every status in the order that they are shown.
func Statuses() []Status {
	return []Status{Done, InProgress, Pending, Waiting, Failed, Skipped, Undone}
}

// Finished reports whether tasks that depend on one of this status may run.
func (s Status) Finished() bool { return s == Done || s == Skipped }

// NeedsPerson reports whether no run takes up a task of this status by itself, although it is unfinished.
func (s Status) NeedsPerson() bool { return s == Failed || s == Waiting }

// Reason says how a task came to its status.
type Reason string

// The reasons.
const (
	NoChanges Reason = "no_changes"

	UncommittedWork     Reason = "uncommitted_work"
	UnfinishedTurn      Reason = "unfinished_turn"
	Interrupted         Reason = "interrupted"
	ProviderUnavailable Reason = "provider_unavailable"
	CostLimit           Reason = "cost_limit"

	NeedsInput  Reason = "needs_input"
	AgentExited Reason = "agent_exited"
	TimedOut    Reason = "timed_out"
	AgentFailed Reason = "agent_failed"
	CheckFailed Reason = "check_failed"
	// WriteBackRefused is a sandbox whose work is too large, malformed or out of bounds.
	WriteBackRefused Reason = "write_back_refused"

	// Guarded is a finding of a guard that still stands after the fix rounds.
	Guarded Reason = "guard"

	ReviewRejected    Reason = "review_rejected"
	ReviewUnavailable Reason = "review_unavailable"
	ReviewBypassed    Reason = "review_bypassed"
	NotDelivered      Reason = "not_delivered"
)

// AtGate reports finished work that a guard or the review gate keeps back.
func (r Reason) AtGate() bool {
	return r == Guarded || r == ReviewRejected || r == ReviewUnavailable || r == NotDelivered
}

// CutsOff reports an end that says nothing about the task, so that its work goes on where it was.
func (r Reason) CutsOff() bool { return r == Interrupted || r == ProviderUnavailable || r == CostLimit }

// Status returns the only status that the reason goes with.
func (r Reason) Status() Status {
	switch r {
	case "", NoChanges:
		return Done
	case UncommittedWork, UnfinishedTurn, Interrupted, ProviderUnavailable, CostLimit:
		return Pending
	case Guarded, NeedsInput:
		return Waiting
	default:
		return Failed
	}
}
