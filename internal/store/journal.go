package store

import (
	"cmp"

	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/task"
)

// Record adds an event to the journal. An id of 0 means the whole project.
func (tx *Tx) Record(kind journal.Type, id task.ID, detail journal.Detail) error {
	detail.By = cmp.Or(detail.By, tx.By)
	event, err := one(tx, scanEvent, `INSERT INTO events (time, type, task_id, detail) VALUES (?, ?, nullif(?, 0), ?)
		RETURNING seq, time, type, task_id, detail`, now(), kind, id, asJSON(&detail))
	tx.recorded = append(tx.recorded, event)
	return err
}

const selectEvents = `SELECT seq, time, type, task_id, detail FROM events `

func scanEvent(row scanner) (e journal.Event, err error) {
	err = row.Scan(&e.Seq, moment{&e.Time}, &e.Type, &e.TaskID, asJSON(&e.Detail))
	return e, err
}

// EventQuery selects events.
type EventQuery struct {
	// Task, if set, leaves out the events of anything else.
	Task  task.ID
	After int64
	Limit int
}

// Events returns the oldest events that q selects.
func (tx *Tx) Events(q EventQuery) ([]journal.Event, error) {
	filter := `?1 = 0`
	if q.Task != 0 {
		filter = `task_id = ?1`
	}
	return all(tx, scanEvent, selectEvents+`WHERE `+filter+` AND seq > ?2 ORDER BY seq LIMIT ?3`, q.Task, q.After, q.Limit)
}

// SavedUnpushed returns the events of a run's attempts that saved work which no later event has pushed.
func (tx *Tx) SavedUnpushed(run task.RunID) ([]journal.Event, error) {
	return all(tx, scanEvent, selectEvents+`saved
		WHERE task_id IN (SELECT id FROM tasks) AND type = ?1 AND detail ->> 'run' = ?2 AND detail ->> 'attempt' IS NOT NULL AND NOT EXISTS (
			SELECT 1 FROM events WHERE task_id = saved.task_id AND seq > saved.seq AND type = ?3 AND detail ->> 'ref' = saved.detail ->> 'ref')
		ORDER BY seq`, journal.WorkSaved, run, journal.WorkPushed)
}

// SettingChanges returns the events of all changes to the settings.
func (tx *Tx) SettingChanges() ([]journal.Event, error) {
	return all(tx, scanEvent, selectEvents+`INDEXED BY events_settings WHERE type = 'setting_changed'`)
}
