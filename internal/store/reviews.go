package store

import (
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

// AddReview keeps a verdict on commits. A rejection marks them until a later one approves them.
func (tx *Tx) AddReview(id task.ID, attempt int, r *task.Review, commits []git.OID) error {
	row, err := one(tx, scalar[int64], `INSERT INTO reviews (task_id, attempt, review, commits) VALUES (?, ?, ?, ?) RETURNING id`,
		id, attempt, asJSON(r), asJSON(&commits))
	switch {
	case err != nil || len(commits) == 0:
		return err
	case r.Verdict.Approves():
		return tx.exec(`DELETE FROM rejected WHERE oid IN (SELECT value FROM json_each(?))`, asJSON(&commits))
	case r.Verdict == task.RequestChanges && r.Mode != task.Advisory:
		return tx.exec(`INSERT OR REPLACE INTO rejected SELECT value, ? FROM json_each(?)`, row, asJSON(&commits))
	}
	return nil
}

// Rejections returns every commit whose last verdict was a rejection.
func (tx *Tx) Rejections() (task.Rejections, error) {
	rejections := task.Rejections{}
	_, err := all(tx, func(row scanner) (id task.ID, err error) {
		var review task.Review
		var commits []git.OID
		err = row.Scan(&id, asJSON(&review), asJSON(&commits))
		rejection := task.Rejection{Task: id, Grounds: review.Grounds()}
		for _, commit := range commits {
			rejections[commit] = rejection
		}
		return id, err
	}, `SELECT task_id, review, json_group_array(oid) FROM rejected JOIN reviews ON id = review_id GROUP BY id`)
	return rejections, err
}

// Vouch records commits as a task's finished work, and whether they passed the review gate.
func (tx *Tx) Vouch(commits []git.OID, reviewed bool) error {
	return tx.exec(`INSERT INTO vouched SELECT value, ?2 FROM json_each(?1) WHERE value IS NOT NULL
		ON CONFLICT DO UPDATE SET reviewed = reviewed OR ?2`, asJSON(&commits), reviewed)
}

// Unvouched returns those of commits that are not recorded so.
func (tx *Tx) Unvouched(commits []git.OID, reviewed bool) ([]git.OID, error) {
	return all(tx, scalar[git.OID], `SELECT value FROM json_each(?) WHERE value IS NOT NULL
		AND NOT EXISTS (SELECT 1 FROM vouched WHERE oid = value AND reviewed >= ?)`, asJSON(&commits), reviewed)
}
