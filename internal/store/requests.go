package store

import "github.com/belay-run/belay/internal/task"

// Requested returns the task that the request with this key was about, or 0 for a new request.
func (tx *Tx) Requested(key string) (task.ID, error) {
	return maybe(tx, scalar[task.ID], `SELECT task_id FROM requests WHERE key = ?`, key)
}

// AddRequest records that a request has been carried out. It records nothing for the key "".
func (tx *Tx) AddRequest(key string, id task.ID) error {
	if key == "" {
		return nil
	}
	return tx.exec(`INSERT INTO requests VALUES (?, ?)`, key, id)
}
