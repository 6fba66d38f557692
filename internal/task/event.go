package task

import (
	"time"

	"github.com/belay-run/belay/internal/git"
)

// EventType names what happened.
type EventType string

// The types of event in the journal.
const (
	SessionStarted EventType = "session_started"
	SessionPaused  EventType = "session_paused"
	SessionWaiting EventType = "session_waiting"
	SessionEnded   EventType = "session_ended"
	SessionFailed  EventType = "session_failed"
	SettingChanged EventType = "setting_changed"
	JanitorFailed  EventType = "janitor_failed"
	NotifyFailed   EventType = "notify_failed"
	HookSkipped    EventType = "hook_skipped"
	TokenChanged   EventType = "token_changed"
	Planning       EventType = "planning"
	StateRestored  EventType = "state_restored"

	TaskAdded      EventType = "task_added"
	TaskEdited     EventType = "task_edited"
	TaskReset      EventType = "task_reset"
	TaskRemoved    EventType = "task_removed"
	TaskStarted    EventType = "task_started"
	TaskPlaced     EventType = "task_placed"
	TaskHandedBack EventType = "task_handed_back"
	WriteBack      EventType = "write_back"
	TaskChecked    EventType = "task_checked"
	TaskAborted    EventType = "task_aborted"
	TaskNoted      EventType = "task_noted"
	TaskDone       EventType = "task_done"
	TaskFailed     EventType = "task_failed"
	TaskSkipped    EventType = "task_skipped"
	TaskMerged     EventType = "task_merged"
	PullRequest    EventType = "pull_request"
	Proposing      EventType = "proposing"
	TaskReproduced EventType = "task_reproduced"
	TaskSetAside   EventType = "task_set_aside"
	TaskDisowned   EventType = "task_disowned"

	// Reviewed is a task's way through the gate, and ReviewRound a verdict that sent it back.
	Reviewed      EventType = "review"
	ReviewRound   EventType = "review_round"
	PushDelivered EventType = "push_delivered"

	WorkSaved    EventType = "work_saved"
	WorkRestored EventType = "work_restored"
	WorkPushed   EventType = "work_pushed"
	WorkDropped  EventType = "work_dropped"
	// WorkGivenUp is a person's --force over an incomplete snapshot.
	WorkGivenUp      EventType = "work_given_up"
	DecisionOpened   EventType = "decision_opened"
	DecisionResolved EventType = "decision_resolved"
)

// Event is one row of the journal.
type Event struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Type EventType `json:"type"`
	// TaskID is nil for an event of the whole project.
	TaskID *ID    `json:"task_id"`
	Detail Detail `json:"detail"`
}

// Detail is what an event says. Message is always there, for people.
type Detail struct {
	Message  string   `json:"message"`
	Run      RunID    `json:"run,omitempty"`
	Attempt  int      `json:"attempt,omitempty"`
	Reason   Reason   `json:"reason,omitempty"`
	Verdict  Verdict  `json:"verdict,omitempty"`
	Base     git.OID  `json:"base,omitempty"`
	Head     git.OID  `json:"head,omitempty"`
	Paths    []string `json:"paths,omitempty"`
	Unpushed []string `json:"unpushed,omitempty"`
	Upstream string   `json:"upstream,omitempty"`
	Ref      git.Ref  `json:"ref,omitempty"`
	// Cut says why a run ended before it was through.
	Cut Cut `json:"cut,omitempty"`
	// Check is how the check command ended, as a report shows it.
	Check string `json:"check,omitempty"`
	// Clears says that work was saved because it is about to be taken out of the tree.
	Clears bool `json:"clears,omitempty"`
}

// Cut is what ended a run early.
type Cut string

// A run is Stopped by a signal or by belay stop, and records that itself. That it was Killed is recorded by the next.
const (
	Stopped Cut = "stopped"
	Killed  Cut = "killed"
)

// RunID numbers a project's runs from 1.
type RunID int

// Role is the part that a model plays in a task.
type Role string

// The roles.
const (
	Coder      Role = "coder"
	Gatekeeper Role = "gate"
	// Architect and Reviewer work before and after the coder, under --multi-agent.
	Architect Role = "architect"
	Reviewer  Role = "reviewer"
	Planner   Role = "planner"
	// Reproducer and Replayer are the ledger's names for belay task reproduce and replay.
	Reproducer Role = "reproduce"
	Replayer   Role = "replay"
)

// Phase is the step that an attempt is in.
type Phase string

// The phases.
const (
	Working   Phase = "working"
	Checking  Phase = "checking"
	Reviewing Phase = "reviewing"
	// Blocked and Publishing follow a stored verdict.
	Blocked    Phase = "blocked"
	Publishing Phase = "publishing"
	SettingUp  Phase = "setting up"
	// Queued is the wait for a turn to merge.
	Queued  Phase = "queued"
	Merging Phase = "merging"
	// Waiting is the time between two attempts.
	Waiting Phase = "waiting"
)
