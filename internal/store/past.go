package store

import (
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

// Past is an attempt that has ended. Each time that a person sent its work through the gate again has a Past of its own.
type Past struct {
	Attempt, Reopening int
	Run                task.RunID
	Reason             task.Reason
	Base, Head         git.OID
	// Review is the last one that it had, if any.
	Review *gate.Review
}

// PastAttempts lists a task's attempts that have ended, oldest first.
func (tx *Tx) PastAttempts(id task.ID) ([]Past, error) {
	return all(tx, func(row scanner) (p Past, err error) {
		err = row.Scan(&p.Attempt, &p.Reopening, &p.Run, &p.Reason, &p.Base, &p.Head, asJSON(&p.Review))
		return p, err
	}, `SELECT number, reopening, run_id, reason, base, head, coalesce((
			SELECT review FROM reviews WHERE reviews.task_id = attempts.task_id AND attempt = number AND reviews.reopening = attempts.reopening
			ORDER BY id DESC LIMIT 1), 'null')
		FROM attempts WHERE task_id = ? AND ended_at IS NOT NULL ORDER BY number, reopening`, id)
}
