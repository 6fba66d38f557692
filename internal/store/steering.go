package store

import (
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// Heard is what people have asked of a task so far.
type Heard struct {
	// Messages counts its messages.
	Messages  int
	StoppedIn task.RunID
}

// Heard is cheap enough for a running attempt to ask several times a second.
func (tx *Tx) Heard(id task.ID) (Heard, error) {
	return one(tx, func(row scanner) (h Heard, err error) {
		err = row.Scan(&h.Messages, &h.StoppedIn)
		return h, err
	}, `SELECT json_array_length(messages), coalesce(progress ->> 'stopped_in', 0) FROM tasks WHERE id = ?`, id)
}

// Beside lists the pending tasks that belay do has handed to a run.
func (tx *Tx) Beside(run task.RunID) ([]*record.Task, error) {
	return all(tx, scanTask, selectTasks+`INDEXED BY tasks_beside WHERE status = 'pending' AND own ->> 'beside' = ? ORDER BY id`, run)
}
