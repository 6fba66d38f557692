package store

import (
	"slices"

	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/task"
)

// Run is one belay run.
type Run struct {
	ID task.RunID
	// Tag marks every process of the run.
	Tag proc.Tag
	// Pause is why it stopped for a person, if it did.
	Pause *task.Pause
	// Mode is nil for a run that had no task to start.
	Mode *task.RunMode
	// Fence is how its writes were confined.
	Fence fence.State
	// Error is why it failed, if it did.
	Error string
}

const selectRuns = `SELECT runs.id, tag, pause, mode, fence, error FROM runs `

func scanRun(row scanner) (r Run, err error) {
	err = row.Scan(&r.ID, &r.Tag, asJSON(&r.Pause), asJSON(&r.Mode), asJSON(&r.Fence), &r.Error)
	return r, err
}

// StartRun records a run before it starts any process.
func (tx *Tx) StartRun(tag proc.Tag, fenced fence.State) (task.RunID, error) {
	return one(tx, scalar[task.RunID], `INSERT INTO runs (tag, fence, started_at) VALUES (?, ?, ?) RETURNING id`, tag, asJSON(&fenced), now())
}

// EndRun records that a run has stopped and has no process left.
func (tx *Tx) EndRun(id task.RunID, pause *task.Pause) error {
	return tx.exec(`UPDATE runs SET ended_at = ?, pause = ? WHERE id = ?`, now(), asJSON(&pause), id)
}

// FailRun records the error that stopped a run.
func (tx *Tx) FailRun(id task.RunID, cause string) error {
	return tx.exec(`UPDATE runs SET error = ? WHERE id = ?`, cause, id)
}

// EndPause forgets a pause that was for a task, which a person has now dealt with.
func (tx *Tx) EndPause(id task.ID) error {
	last, err := tx.LastRun()
	if err != nil || last.Pause == nil || last.Pause.TaskID != id {
		return err
	}
	return tx.exec(`UPDATE runs SET pause = ? WHERE id = ?`, asJSON(new(*task.Pause)), last.ID)
}

// EndPauseFor forgets a pause that has one of the given reasons.
func (tx *Tx) EndPauseFor(reasons ...task.PauseReason) error {
	last, err := tx.LastRun()
	if err != nil || last.Pause == nil || !slices.Contains(reasons, last.Pause.Reason) {
		return err
	}
	return tx.EndPause(last.Pause.TaskID)
}

// LastRun returns the newest run. Its id is 0 before the first.
func (tx *Tx) LastRun() (Run, error) {
	return maybe(tx, scanRun, selectRuns+`ORDER BY id DESC LIMIT 1`)
}

// UnendedRuns returns the runs that are going or were killed.
func (tx *Tx) UnendedRuns() ([]Run, error) {
	return all(tx, scanRun, selectRuns+`WHERE ended_at IS NULL ORDER BY id`)
}
