package store

import (
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// ImportedTasks returns the tasks that came from a file, by id.
func (tx *Tx) ImportedTasks() ([]*record.Task, error) {
	return all(tx, scanTask, selectTasks+`WHERE own ->> 'imported_from' IS NOT NULL ORDER BY id`)
}

// SetSource records where an imported task now is in its file. That does not count as a change to the task.
func (tx *Tx) SetSource(id task.ID, source record.Source) error {
	return tx.exec(`UPDATE tasks SET own = json_set(own, '$.imported_from', json(?)) WHERE id = ?`, asJSON(&source), id)
}
