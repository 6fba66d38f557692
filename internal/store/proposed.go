package store

import (
	"github.com/belay-run/belay/internal/record"
)

func scanProposed(row scanner) (p *record.Proposed, err error) {
	err = row.Scan(asJSON(&p))
	return p, err
}

// Proposed returns what is on record for a branch, or nil.
func (tx *Tx) Proposed(branch string) (*record.Proposed, error) {
	return maybe(tx, scanProposed, `SELECT record FROM proposed WHERE branch = ?`, branch)
}

// LiveProposed lists the branches whose pull request is open or yet to be opened, oldest first.
func (tx *Tx) LiveProposed() ([]*record.Proposed, error) {
	return all(tx, scanProposed, `SELECT record FROM proposed WHERE coalesce(record ->> '$.pull_request.state', 'open') = 'open' ORDER BY rowid`)
}

// Unmerged lists the branches whose pull request is open, or closed and so may be opened again.
func (tx *Tx) Unmerged() ([]*record.Proposed, error) {
	return all(tx, scanProposed, `SELECT record FROM proposed WHERE record ->> '$.pull_request.state' != 'merged' ORDER BY rowid`)
}

// ChangeProposed edits what is on record for a branch, or starts that record.
func (tx *Tx) ChangeProposed(branch string, change func(*record.Proposed)) error {
	p, err := tx.Proposed(branch)
	if err != nil {
		return err
	} else if p == nil {
		p = &record.Proposed{Branch: branch}
	}
	change(p)
	return tx.exec(`INSERT INTO proposed (branch, record) VALUES (?1, ?2) ON CONFLICT (branch) DO UPDATE SET record = ?2`, branch, asJSON(p))
}

// ProposedOn returns the tasks that belong to a branch, by id.
func (tx *Tx) ProposedOn(branch string) ([]*record.Task, error) {
	return all(tx, scanTask, selectTasks+`INDEXED BY tasks_proposed WHERE own ->> 'proposed_on' = ? ORDER BY id`, branch)
}
