package task

import (
	"strings"

	"github.com/belay-run/belay/internal/fault"
)

// DecisionKind is what a decision is about.
type DecisionKind string

// The kinds of decision.
const (
	// LeftWork is uncommitted work of a task that stopped.
	LeftWork DecisionKind = "left_work"
	// LostEdits is the user's own edits, which an agent destroyed.
	LostEdits DecisionKind = "lost_edits"
	// Destroyed is anything else of the user's that an agent destroyed, and any change to git's settings or hooks.
	Destroyed DecisionKind = "destroyed"
)

// Answer settles a decision.
type Answer string

// A person gives one of the first three.
const (
	Recover   Answer = "recover"
	StartOver Answer = "retry"
	Discard   Answer = "discard"
	// Superseded closes a decision whose work was taken up or moved some other way.
	Superseded Answer = "superseded"
)

// ParseAnswer reads an answer as a person types it.
func ParseAnswer(s string) (Answer, error) {
	if a := Answer(strings.ToLower(strings.TrimSpace(s))); a == Recover || a == StartOver || a == Discard {
		return a, nil
	}
	return "", fault.Usage.Errorf("%q is no answer; use recover, retry or discard", s)
}
