// Package journal names the events that a project records, and what each one says.
package journal

import (
	"strings"
	"time"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

// Type names what happened.
type Type string

// The types of event in the journal.
const (
	SessionStarted Type = "session_started"
	SessionPaused  Type = "session_paused"
	SessionWaiting Type = "session_waiting"
	StopAsked      Type = "stop_asked"
	SessionEnded   Type = "session_ended"
	SessionFailed  Type = "session_failed"
	CheckoutCutOff Type = "checkout_cut_off"
	LocksRemoved   Type = "locks_removed"
	SettingChanged Type = "setting_changed"
	JanitorFailed  Type = "janitor_failed"
	NotifyFailed   Type = "notify_failed"
	HookSkipped    Type = "hook_skipped"
	TokenChanged   Type = "token_changed"
	Planning       Type = "planning"
	StateRestored  Type = "state_restored"

	TaskAdded  Type = "task_added"
	TaskEdited Type = "task_edited"
	TaskReset  Type = "task_reset"
	TaskTold   Type = "task_told"
	// TaskSteered is a message reaching the agent. TaskReleased is a run being through with a task of belay do.
	TaskSteered    Type = "task_steered"
	TaskReleased   Type = "task_released"
	TaskRemoved    Type = "task_removed"
	TaskSettingUp  Type = "task_setting_up"
	TaskStarted    Type = "task_started"
	TaskPlaced     Type = "task_placed"
	TaskHandedBack Type = "task_handed_back"
	WriteBack      Type = "write_back"
	TaskChecked    Type = "task_checked"
	TaskAborted    Type = "task_aborted"
	TaskNoted      Type = "task_noted"
	TaskDone       Type = "task_done"
	TaskFailed     Type = "task_failed"
	TaskWaiting    Type = "task_waiting"
	TaskFlagged    Type = "task_flagged"
	GuardOverruled Type = "guard_overruled"
	TaskSkipped    Type = "task_skipped"
	TaskMerged     Type = "task_merged"
	PullRequest    Type = "pull_request"
	// PullRequestChanged is one that was merged, closed or opened again. Watched is anything else that belay watch has done or passed over.
	PullRequestChanged Type = "pull_request_changed"
	Watched            Type = "watched"
	Proposing          Type = "proposing"
	TaskReproduced     Type = "task_reproduced"
	TaskSetAside       Type = "task_set_aside"
	TaskUndone         Type = "task_undone"
	TaskRedone         Type = "task_redone"
	TaskDisowned       Type = "task_disowned"

	// Reviewed is a task's way through the gate, and ReviewRound a verdict that sent it back.
	Reviewed      Type = "review"
	ReviewRound   Type = "review_round"
	PushDelivered Type = "push_delivered"

	WorkSaved    Type = "work_saved"
	WorkRestored Type = "work_restored"
	WorkPushed   Type = "work_pushed"
	WorkDropped  Type = "work_dropped"
	// WorkGivenUp is a person's --force over an incomplete snapshot.
	WorkGivenUp      Type = "work_given_up"
	DecisionOpened   Type = "decision_opened"
	DecisionResolved Type = "decision_resolved"
)

// Event is one row of the journal.
type Event struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Type Type      `json:"type"`
	// TaskID is nil for an event of the whole project.
	TaskID *task.ID `json:"task_id"`
	Detail Detail   `json:"detail"`
}

// Setting returns the name and the start of the new value, if the event is the change of a setting.
func (e Event) Setting() (name, value string, ok bool) {
	name, value, _ = strings.Cut(e.Detail.Message, " = ")
	return name, value, e.Type == SettingChanged
}

// Detail is what an event says. Message is always there, for people.
type Detail struct {
	Message  string       `json:"message"`
	Run      task.RunID   `json:"run,omitempty"`
	Attempt  int          `json:"attempt,omitempty"`
	Reason   task.Reason  `json:"reason,omitempty"`
	Verdict  task.Verdict `json:"verdict,omitempty"`
	Base     git.OID      `json:"base,omitempty"`
	Head     git.OID      `json:"head,omitempty"`
	Paths    []string     `json:"paths,omitempty"`
	Unpushed []string     `json:"unpushed,omitempty"`
	Upstream string       `json:"upstream,omitempty"`
	Ref      git.Ref      `json:"ref,omitempty"`
	// By names who asked for it: a user of this machine, or the holder of a token. It is empty for what belay does by itself.
	By access.Actor `json:"by,omitempty"`
	// Until is when a wait ends.
	Until time.Time `json:"until,omitzero"`
	// Cut says why a run ended before it was through.
	Cut Cut `json:"cut,omitempty"`
	// Check is how the check command ended, as a report shows it.
	Check string `json:"check,omitempty"`
	// Question is all that a waiting task asks.
	Question string `json:"question,omitempty"`
	// Pause is what has kept a run from going on with a task of belay do.
	Pause *task.Pause `json:"pause,omitempty"`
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
