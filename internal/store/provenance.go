package store

import (
	"cmp"
	"fmt"
	"math"

	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// Provenance returns what a task's result came from, or nil if nothing is on record.
func (tx *Tx) Provenance(id task.ID) (*record.Provenance, error) {
	doneIn, err := maybe(tx, scalar[int], `SELECT coalesce(work ->> 'done_in', 0) FROM tasks WHERE id = ?`, id)
	if err != nil {
		return nil, err
	}
	return tx.ProvenanceAfter(id, cmp.Or(doneIn, math.MaxInt32))
}

// ProvenanceAfter returns a task's provenance as one of its attempts left it, or nil.
func (tx *Tx) ProvenanceAfter(id task.ID, attempt int) (*record.Provenance, error) {
	return maybe(tx, func(row scanner) (p *record.Provenance, err error) {
		err = row.Scan(asJSON(&p))
		return p, err
	}, `SELECT record FROM provenance WHERE task_id = ? AND attempt <= ? ORDER BY id DESC LIMIT 1`, id, attempt)
}

// AddProvenance makes p the task's provenance. Earlier ones stay on record. With nil it adds nothing.
func (tx *Tx) AddProvenance(id task.ID, p *record.Provenance) error {
	if p == nil {
		return nil
	}
	return tx.exec(`INSERT INTO provenance (task_id, record, attempt) SELECT ?1, ?2, (SELECT attempts FROM tasks WHERE id = ?1)
		WHERE ?2 IS NOT (SELECT record FROM provenance WHERE task_id = ?1 ORDER BY id DESC LIMIT 1)`, id, asJSON(p))
}

// AddPrompt keeps what a turn is told.
func (tx *Tx) AddPrompt(id task.ID, p record.Prompt) error {
	return tx.exec(`INSERT INTO prompts (task_id, attempt, turn, role, text) VALUES (?, ?, ?, ?, ?)`, id, p.Attempt, p.Turn, p.Role, p.Text)
}

// Prompted reports whether a task's coder has had a prompt, in the given attempt or a later one.
func (tx *Tx) Prompted(id task.ID, fromAttempt int) (bool, error) {
	return one(tx, scalar[bool], `SELECT EXISTS (SELECT 1 FROM prompts WHERE task_id = ? AND attempt >= ? AND role = ?)`, id, fromAttempt, task.Coder)
}

// Prompts returns a task's prompts from one attempt on, oldest first.
func (tx *Tx) Prompts(id task.ID, fromAttempt int) ([]record.Prompt, error) {
	return all(tx, func(row scanner) (p record.Prompt, err error) {
		err = row.Scan(&p.Attempt, &p.Turn, &p.Role, &p.Text)
		return p, err
	}, `SELECT attempt, turn, role, text FROM prompts WHERE task_id = ? AND attempt >= ? ORDER BY id`, id, fromAttempt)
}

// AddReproduction stores a verdict with its event, and sets its id.
func (tx *Tx) AddReproduction(r *record.Reproduction) (err error) {
	r.ID, err = one(tx, scalar[int], `INSERT INTO reproductions (task_id, verdict, reason, started_at, record) VALUES (?, ?, ?, ?, ?) RETURNING id`,
		r.TaskID, r.Verdict, r.Reason, moment{&r.StartedAt}, asJSON(r))
	if err != nil {
		return err
	}
	message := fmt.Sprintf("reproduction %d: %s: %s", r.ID, r.Verdict, r.Reason)
	return tx.Record(journal.TaskReproduced, r.TaskID, journal.Detail{Message: message, Base: r.Base})
}

// Reproductions returns a task's verdicts, oldest first.
func (tx *Tx) Reproductions(id task.ID) ([]record.Reproduction, error) {
	return all(tx, scanReproduction, `SELECT record, id FROM reproductions WHERE task_id = ? ORDER BY id`, id)
}

// Reproduction returns one verdict, whose id is 0 if there is none.
func (tx *Tx) Reproduction(id int) (record.Reproduction, error) {
	return maybe(tx, scanReproduction, `SELECT record, id FROM reproductions WHERE id = ?`, id)
}

func scanReproduction(row scanner) (r record.Reproduction, err error) {
	err = row.Scan(asJSON(&r), &r.ID)
	return r, err
}

// AnyIsolated reports whether some attempt of the project has run in a sandbox.
func (tx *Tx) AnyIsolated() (bool, error) {
	return one(tx, scalar[bool], `SELECT EXISTS (SELECT 1 FROM tasks WHERE place ->> 'executor' != 'host')
		OR EXISTS (SELECT 1 FROM events WHERE type = ?)`, journal.WriteBack)
}
