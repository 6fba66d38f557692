package store

import (
	"fmt"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

const selectDecisions = `SELECT id, task_id, kind, question, ref, answer, created_at, answered_at, subject FROM decisions `

func scanDecision(row scanner) (*record.Decision, error) {
	var d record.Decision
	err := row.Scan(&d.ID, &d.TaskID, &d.Kind, &d.Question, &d.Ref, &d.Answer, moment{&d.CreatedAt}, moment{&d.AnsweredAt}, asJSON(&d.Subject))
	return &d, err
}

// OpenDecision stores a new decision with its event, and sets its id.
func (tx *Tx) OpenDecision(d *record.Decision) (err error) {
	d.ID, err = one(tx, scalar[task.DecisionID], `INSERT INTO decisions (task_id, kind, question, ref, answer, created_at, subject)
		VALUES (?, ?, ?, ?, '', ?, ?) RETURNING id`, d.TaskID, d.Kind, d.Question, d.Ref, now(), asJSON(&d.Subject))
	if err != nil {
		return err
	}
	return tx.Record(journal.DecisionOpened, d.TaskID, journal.Detail{Message: fmt.Sprintf("decision %d: %s", d.ID, d.Question), Ref: d.Ref})
}

// Decision returns one decision, open or not.
func (tx *Tx) Decision(id task.DecisionID) (*record.Decision, error) {
	d, err := maybe(tx, scanDecision, selectDecisions+`WHERE id = ?`, id)
	if d == nil && err == nil {
		return nil, fault.NotFound.Errorf("there is no decision %d; see the open ones with: belay decision list", id)
	}
	return d, err
}

// OpenDecisions returns the unanswered decisions. With only, just that task's.
func (tx *Tx) OpenDecisions(only task.ID) ([]*record.Decision, error) {
	return all(tx, scanDecision, selectDecisions+`WHERE answer = '' AND ? IN (0, task_id) ORDER BY id`, only)
}

// LeftWork returns the open decision on a task's uncommitted work, or nil.
func (tx *Tx) LeftWork(id task.ID) (*record.Decision, error) {
	return maybe(tx, scanDecision, selectDecisions+`WHERE answer = '' AND task_id = ? AND kind = ?`, id, task.LeftWork)
}

// Answer closes a decision, with its event. It refuses one that is closed.
func (tx *Tx) Answer(d *record.Decision, answer task.Answer, how string) error {
	closed, err := maybe(tx, scalar[bool], `UPDATE decisions SET answer = ?, answered_at = ? WHERE id = ? AND answer = '' RETURNING 1`, answer, now(), d.ID)
	if err == nil && !closed {
		err = fault.Refused.Errorf("decision %d is already answered", d.ID)
	}
	if err != nil {
		return err
	}
	return tx.Record(journal.DecisionResolved, d.TaskID, journal.Detail{Message: fmt.Sprintf("decision %d: %s: %s", d.ID, answer, how), Ref: d.Ref})
}

// Supersede closes the decision on a task's uncommitted work, if there is one.
func (tx *Tx) Supersede(id task.ID, how string) error {
	d, err := tx.LeftWork(id)
	if d == nil || err != nil {
		return err
	}
	return tx.Answer(d, task.Superseded, how)
}
