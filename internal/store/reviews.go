package store

import (
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
)

// AddReview adds a review of commits to a task's history.
func (tx *Tx) AddReview(a *Attempt, r *gate.Review, commits []git.OID) error {
	return tx.exec(`INSERT INTO reviews (task_id, attempt, reopening, review, commits) VALUES (?, ?, ?, ?, ?)`,
		a.TaskID, a.Number, a.Reopening, asJSON(r), asJSON(&commits))
}

// Identity is the random name that the project keeps for life.
func (tx *Tx) Identity() (string, error) { return one(tx, scalar[string], `SELECT id FROM identity`) }

// OldApprovals returns, as JSON and oldest first, the ledger entries that a migration has made of an earlier format's tables.
func (tx *Tx) OldApprovals() ([]string, error) {
	return all(tx, scalar[string], `SELECT entry FROM old_approvals ORDER BY id`)
}

// ForgetOldApprovals deletes them, once the ledger has them.
func (tx *Tx) ForgetOldApprovals() error { return tx.exec(`DELETE FROM old_approvals`) }
