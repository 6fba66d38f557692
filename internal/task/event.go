package task

import "github.com/belay-run/belay/internal/git/oid"

// Event is something that changes a task's state. [Apply] takes it.
type Event interface {
	// apply changes s, or reports that the event cannot happen in that state.
	apply(s *State) bool
}

// These events come from an attempt.
type (
	// Start begins an attempt. With Reopened, a person sends work that the gate stopped through it again.
	Start struct {
		Reopened bool
		Run      RunID
		// Limits says how often each step may send the work back to the agent.
		Limits map[Step]int
	}
	// Pass says that Step accepts Commit. A pass of Work makes that commit the candidate.
	Pass struct {
		Step   Step
		Commit oid.ID
	}
	// Revise sends the work back to the agent from the present step.
	Revise struct{}
	// Steer sends the work back to the agent for a person's message. That takes none of a step's rounds.
	Steer struct{}
	// Merge replaces the candidate by its clean merge with the target. The approval carries over, and the check does not.
	Merge struct{ Commit oid.ID }
	// Land replaces the candidate by a commit that the target already has, which no check can keep out any more.
	Land struct{ Commit oid.ID }
	// Finish ends an attempt that has passed every step.
	Finish struct{ NoChanges bool }
	// Stop ends an attempt early. The reason decides whether the task has failed or is pending again.
	Stop struct{ Reason Reason }
)

// These events can come from a person too.
type (
	// Withdraw takes an approval back, because the work that it was given for has changed or gone.
	Withdraw struct{}
	// Tell queues a task that has been sent a message. For a done task it begins a follow-up. With Late, the
	// message came too late for the attempt that has just ended, and a stop that was asked for meanwhile still holds.
	Tell struct{ Late bool }
	// Wait has a pending task wait for a person before it starts.
	Wait struct{}
	// AskStop keeps Run from starting the task. It also has that run end the task's attempt, if one is going.
	AskStop struct{ Run RunID }
	// Skip gives the task up or, during a follow-up, only that.
	Skip struct{}
	// Reset puts the task back in the queue.
	Reset struct{}
	// Accept is a person's word that the task was done elsewhere. It approves nothing.
	Accept struct{}
	// Propose delivers approved work as a pull request, after its push or its merge was refused.
	Propose struct{}
	// Undo says that the task's work has been taken out of the repository.
	Undo struct{}
	// Redo gives an undone task the status that it had.
	Redo struct{}
	// Restore gives a task a state that it has had before, when a follow-up is undone or redone.
	Restore struct{ State State }
)
