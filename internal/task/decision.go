package task

import (
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// DecisionID numbers a project's decisions from 1.
type DecisionID int

// ParseDecisionID reads an id as a person types it.
func ParseDecisionID(s string) (DecisionID, error) {
	id, err := ParseID(s)
	if err != nil {
		return 0, fault.Usage.Errorf("%q is not a decision id; see the ids with: belay decision list", s)
	}
	return DecisionID(id), nil
}

// DecisionKind is what a decision is about.
type DecisionKind string

// The kinds of decision.
const (
	// LeftWork is uncommitted work of a task that stopped.
	LeftWork DecisionKind = "left_work"
	// LostEdits is the user's own edits, which an agent destroyed.
	LostEdits DecisionKind = "lost_edits"
)

// Answer settles a decision.
type Answer string

// A person gives one of the first three.
const (
	Recover Answer = "recover"
	Retry   Answer = "retry"
	Discard Answer = "discard"
	// Superseded closes a decision whose work was taken up or moved some other way.
	Superseded Answer = "superseded"
)

// ParseAnswer reads an answer as a person types it.
func ParseAnswer(s string) (Answer, error) {
	if a := Answer(strings.ToLower(strings.TrimSpace(s))); a == Recover || a == Retry || a == Discard {
		return a, nil
	}
	return "", fault.Usage.Errorf("%q is no answer; use recover, retry or discard", s)
}

// Decision is a question about saved work that only a person can answer.
type Decision struct {
	ID       DecisionID   `json:"id"`
	TaskID   ID           `json:"task_id"`
	Kind     DecisionKind `json:"kind"`
	Question string       `json:"question"`
	// Ref holds the work, whatever the answer. It is "" if saving failed.
	Ref git.Ref `json:"ref"`
	// Answer is "" while the decision is open.
	Answer     Answer    `json:"answer"`
	CreatedAt  time.Time `json:"created_at"`
	AnsweredAt time.Time `json:"answered_at,omitzero"`
	Subject    `json:"-"`
}

// Subject is exactly what a decision's answer may touch.
type Subject struct {
	Repo   *git.Repo  `json:"repo"`
	Commit git.OID    `json:"commit"`
	Digest string     `json:"digest"`
	Paths  []text.Raw `json:"paths"`
	// Unsure are those of Paths that may be the user's.
	Unsure []text.Raw `json:"unsure,omitempty"`
	// Known is what stood at the paths when the decision opened. Anything else
	// there later is somebody's new edit.
	Known     []scan.Entry  `json:"known"`
	Operation git.Operation `json:"operation,omitempty"`
}

// Ways lists the commands that deal with the decision.
func (d *Decision) Ways() []Way {
	id := strconv.Itoa(int(d.ID))
	resolve := "belay decision resolve " + id + " "
	if d.Kind == LostEdits {
		return []Way{{"see them", "belay decision show " + id}, {"put them back", resolve + "recover"}, {"let them go", resolve + "discard"}}
	}
	return []Way{
		{"see it", "belay decision show " + id}, {"keep it and go on", resolve + "recover"},
		{"clear it and try again", resolve + "retry"}, {"clear it", resolve + "discard"},
	}
}
