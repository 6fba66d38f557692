package store

import (
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// History is what is on record of one run.
type History struct {
	Run
	// Ended is zero for a run that is going, or was killed.
	Started, Ended time.Time
	Events         []journal.Event
	Usage          agent.Usage
	// Spending is that usage by task, role, provider and model, in the order that each began.
	Spending []Spend
}

// History returns the record of a run.
func (tx *Tx) History(id task.RunID) (h History, err error) {
	h, err = maybe(tx, func(row scanner) (h History, err error) {
		err = row.Scan(&h.ID, asJSON(&h.Pause), &h.Error, moment{&h.Started}, moment{&h.Ended},
			&h.Usage.InputTokens, &h.Usage.CachedTokens, &h.Usage.OutputTokens, &h.Usage.USD)
		return h, err
	}, `SELECT runs.id, pause, error, started_at, ended_at, coalesce(sum(input_tokens), 0), coalesce(sum(cached_tokens), 0),
		coalesce(sum(output_tokens), 0), sum(usd) FROM runs LEFT JOIN ledger ON run_id = runs.id WHERE runs.id = ? GROUP BY runs.id`, id)
	if err == nil && h.ID == 0 {
		err = fault.NotFound.Errorf("there is no run %d; see the runs with: belay events", id)
	}
	if err == nil {
		h.Events, err = all(tx, scanEvent, selectEvents+`WHERE detail ->> 'run' = ? ORDER BY seq`, id)
	}
	if err == nil {
		h.Spending, err = all(tx, scanSpend, selectSpend+`WHERE run_id = ? GROUP BY 1, 2, 3, 4 ORDER BY min(rowid)`, id)
	}
	return h, err
}

// NamedRefs lists the refs that the journal names.
func (tx *Tx) NamedRefs() ([]git.Ref, error) {
	return all(tx, scalar[git.Ref], `SELECT DISTINCT detail ->> 'ref' FROM events WHERE detail ->> 'ref' IS NOT NULL`)
}

// AddOutcome records how a run left its tasks. outcome is a JSON document.
func (tx *Tx) AddOutcome(id task.RunID, outcome []byte) error {
	return tx.exec(`INSERT INTO outcomes (run_id, record) VALUES (?, ?)`, id, string(outcome))
}

// Outcome returns the last one that was added for a run, or nothing.
func (tx *Tx) Outcome(id task.RunID) ([]byte, error) {
	return maybe(tx, scalar[[]byte], `SELECT record FROM outcomes WHERE run_id = ? ORDER BY id DESC LIMIT 1`, id)
}

// LastWorked is the latest run that has made an attempt, or 0.
func (tx *Tx) LastWorked() (task.RunID, error) {
	return maybe(tx, scalar[task.RunID], `SELECT run_id FROM attempts ORDER BY rowid DESC LIMIT 1`)
}

// WorkedOnIn returns the tasks that a run has made an attempt at, by id.
func (tx *Tx) WorkedOnIn(run task.RunID) ([]*record.Task, error) {
	return all(tx, scanTask, selectTasks+`WHERE id IN (SELECT task_id FROM attempts WHERE run_id = ?) ORDER BY id`, run)
}
