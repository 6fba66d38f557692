package record

import (
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Decision is a question about saved work that only a person can answer.
type Decision struct {
	ID       task.DecisionID   `json:"id"`
	TaskID   task.ID           `json:"task_id"`
	Kind     task.DecisionKind `json:"kind"`
	Question string            `json:"question"`
	// Ref holds the work, whatever the answer. It is "" if saving failed.
	Ref git.Ref `json:"ref"`
	// Answer is "" while the decision is open.
	Answer     task.Answer `json:"answer"`
	CreatedAt  time.Time   `json:"created_at"`
	AnsweredAt time.Time   `json:"answered_at,omitzero"`
	Subject    `json:"-"`
}

// Subject is exactly what a decision's answer may touch.
type Subject struct {
	Repo   *git.Repo  `json:"repo"`
	Commit git.OID    `json:"commit"`
	Digest string     `json:"digest"`
	Paths  []text.Raw `json:"paths"`
	// Unattributed are those of Paths that may be the user's.
	Unattributed []text.Raw `json:"unsure,omitempty"`
	// Known is what stood at the paths when the decision opened. Anything else
	// there later is somebody's new edit.
	Known     []scan.Entry  `json:"known"`
	Operation git.Operation `json:"operation,omitempty"`
	// Span is the attempt in the vault's history that has caused Losses. Commit is then the state before it, and After the one after.
	Span   string   `json:"span,omitempty"`
	Losses []string `json:"losses,omitempty"`
	After  git.OID  `json:"after,omitempty"`
}

// Remedies lists what a person can do about the decision. The first is to look at it.
func (d *Decision) Remedies() []task.Remedy {
	do := func(action task.Action, purpose string) task.Remedy {
		return task.Remedy{Action: action, Decision: d.ID, Purpose: purpose}
	}
	if d.Kind == task.Destroyed {
		return []task.Remedy{do(task.ShowDecision, "see it"), do(task.RecoverDecision, "put it back"), do(task.DiscardDecision, "leave it as it is")}
	}
	if d.Kind == task.LostEdits {
		return []task.Remedy{do(task.ShowDecision, "see them"), do(task.RecoverDecision, "put them back"), do(task.DiscardDecision, "let them go")}
	}
	return []task.Remedy{
		do(task.ShowDecision, "see it"),
		do(task.RecoverDecision, "keep it and go on"),
		do(task.RetryDecision, "clear it and try again"),
		do(task.DiscardDecision, "clear it"),
	}
}

// LostRepository reports whether the decision is about a repository that was removed, replaced or broken.
func (d *Decision) LostRepository() bool { return d.Kind == task.Destroyed && d.After == "" }
