package task

import (
	"slices"

	"github.com/belay-run/belay/internal/fault"
)

// Status is where a task stands.
type Status string

// The statuses.
const (
	Pending    Status = "pending"
	InProgress Status = "in_progress"
	Done       Status = "done"
	Failed     Status = "failed"
	Skipped    Status = "skipped"
)

// Statuses lists every status in the order that they are shown.
func Statuses() []Status { return []Status{Done, InProgress, Pending, Failed, Skipped} }

// Finished reports whether tasks that depend on one of this status may run.
func (s Status) Finished() bool { return s == Done || s == Skipped }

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

	ReviewRejected    Reason = "review_rejected"
	ReviewUnavailable Reason = "review_unavailable"
	ReviewBypassed    Reason = "review_bypassed"
	NotDelivered      Reason = "not_delivered"
)

// AtGate reports finished work that the review gate keeps back.
func (r Reason) AtGate() bool {
	return r == ReviewRejected || r == ReviewUnavailable || r == NotDelivered
}

// Status is the only status that the reason goes with. No reason means done.
func (r Reason) Status() Status {
	switch r {
	case "", NoChanges:
		return Done
	case UncommittedWork, UnfinishedTurn, Interrupted, ProviderUnavailable, CostLimit:
		return Pending
	default:
		return Failed
	}
}

// Move changes the task's status, if that is a legal step. Only an attempt leads
// to failed, and only that, a pull request of approved work or Accept to done.
func (t *Task) Move(to Status, why Reason) error {
	from := map[Status][]Status{
		Pending:    {Pending, InProgress, Done, Failed, Skipped},
		InProgress: {Pending},
		Done:       {InProgress},
		Failed:     {InProgress},
		Skipped:    {Pending, InProgress, Failed, Skipped},
	}[to]
	reopens := to == InProgress && t.Reason.AtGate()
	proposed := to == Done && t.Reason == NotDelivered
	if !slices.Contains(from, t.Status) && !reopens && !proposed || why != "" && why.Status() != to {
		return fault.Refused.Errorf("task %d is %s and cannot become %s", t.ID, t.Status, to)
	}
	t.settle(to, why)
	return nil
}

// Accept is a person's word that the task is done. It approves nothing.
func (t *Task) Accept() { t.settle(Done, "") }

func (t *Task) settle(to Status, why Reason) {
	t.Status, t.Reason = to, why
	if to.Finished() {
		t.Work.Open, t.Work.Carry = false, nil
		t.Place.Worktree = ""
		t.LeaveGate("the task is " + string(to))
	}
}
