package store

import "github.com/belay-run/belay/internal/task"

// SetMode records the mode of a run. With afresh, unfinished tasks stop passing on the modes of earlier runs.
func (tx *Tx) SetMode(id task.RunID, mode task.RunMode, afresh bool) error {
	if err := tx.exec(`UPDATE runs SET mode = ? WHERE id = ?`, asJSON(&mode), id); err != nil || !afresh {
		return err
	}
	return tx.exec(`DELETE FROM run_tasks`)
}

// Enlist puts one task on a run's list or, for 0, every pending one.
func (tx *Tx) Enlist(run task.RunID, id task.ID) error {
	if id != 0 {
		return tx.exec(`INSERT OR REPLACE INTO run_tasks VALUES (?, ?)`, id, run)
	}
	return tx.exec(`INSERT OR REPLACE INTO run_tasks SELECT id, ? FROM tasks WHERE status = 'pending' AND own ->> 'wraps' IS NULL`, run)
}

// UnfinishedRun returns the run whose mode the next one goes on in. Its id is 0 if no run has an
// unfinished or reopened task on its list. Of several, it prefers the run that had the task only,
// then one for the project's list, then one with a task that can be started, and then the latest.
func (tx *Tx) UnfinishedRun(only task.ID) (Run, error) {
	return maybe(tx, scanRun, selectRuns+`JOIN run_tasks ON run_id = runs.id JOIN tasks ON tasks.id = task_id
		WHERE status IN ('pending', 'in_progress', 'failed', 'waiting') AND (status NOT IN ('failed', 'waiting') OR mode ->> 'one_off' IS NULL)
		ORDER BY task_id = ? DESC, mode ->> 'one_off' IS NULL DESC, status NOT IN ('failed', 'waiting') DESC, runs.id DESC LIMIT 1`, only)
}

// LastListRun returns the latest run that worked on the project's list. Its id is 0 if there was none.
func (tx *Tx) LastListRun() (Run, error) {
	return maybe(tx, scanRun, selectRuns+`WHERE mode != 'null' AND mode ->> 'one_off' IS NULL ORDER BY id DESC LIMIT 1`)
}
