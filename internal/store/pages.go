package store

import (
	"cmp"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// Span is when an attempt ran, and how it ended.
type Span struct {
	TaskID task.ID `json:"task_id"`
	// Title is "" for a task that was removed.
	Title   string      `json:"title"`
	Attempt int         `json:"attempt"`
	Phase   task.Phase  `json:"phase"`
	Reason  task.Reason `json:"reason"`
	Started time.Time   `json:"started_at"`
	Ended   time.Time   `json:"ended_at,omitzero"`
}

const selectSpans = `SELECT task_id, coalesce((SELECT title FROM tasks WHERE id = task_id), ''), number, phase, reason,
	started_at, ended_at FROM attempts `

func scanSpan(row scanner) (s Span, err error) {
	err = row.Scan(&s.TaskID, &s.Title, &s.Attempt, &s.Phase, &s.Reason, moment{&s.Started}, moment{&s.Ended})
	return s, err
}

// LatestSpans returns the newest attempts of one task or, with 0, of all.
func (tx *Tx) LatestSpans(id task.ID, limit int) ([]Span, error) {
	if id != 0 {
		return all(tx, scanSpan, selectSpans+`WHERE task_id = ? ORDER BY number DESC, reopening DESC LIMIT ?`, id, limit)
	}
	return all(tx, scanSpan, selectSpans+`ORDER BY rowid DESC LIMIT ?`, limit)
}

// LiveSpans returns the attempts that have not ended.
func (tx *Tx) LiveSpans() ([]Span, error) {
	return all(tx, scanSpan, selectSpans+`WHERE ended_at IS NULL ORDER BY task_id`)
}

const selectUsage = `SELECT coalesce(sum(input_tokens), 0), coalesce(sum(cached_tokens), 0), coalesce(sum(output_tokens), 0), sum(usd) FROM ledger `

func scanUsage(row scanner) (u agent.Usage, err error) {
	err = row.Scan(&u.InputTokens, &u.CachedTokens, &u.OutputTokens, &u.USD)
	return u, err
}

// Spent sums the whole ledger.
func (tx *Tx) Spent() (agent.Usage, error) { return one(tx, scanUsage, selectUsage) }

// LastVerdict is that of the latest reproduction of the result that a task has now, or "".
func (tx *Tx) LastVerdict(t *record.Task) (record.Likeness, error) {
	last, err := maybe(tx, func(row scanner) (r record.Reproduction, err error) {
		err = row.Scan(&r.Verdict, moment{&r.StartedAt})
		return r, err
	}, `SELECT verdict, started_at FROM reproductions WHERE task_id = ? ORDER BY id DESC LIMIT 1`, t.ID)
	if !t.IsOfResult(last.StartedAt) {
		return "", err
	}
	return last.Verdict, err
}

// RunGlance is one run in a few figures.
type RunGlance struct {
	Run task.RunID `json:"run"`
	// Ended is zero for a run that is going, or was killed.
	Started time.Time   `json:"started_at"`
	Ended   time.Time   `json:"ended_at,omitzero"`
	Usage   agent.Usage `json:"usage"`
	// Attempts are the run's latest, newest first, and AllAttempts counts them all.
	Attempts    []Span `json:"attempts"`
	AllAttempts int    `json:"all_attempts"`
}

// Glance returns a run with up to limit of its attempts.
func (tx *Tx) Glance(id task.RunID, limit int) (RunGlance, error) {
	g, err := maybe(tx, func(row scanner) (g RunGlance, err error) {
		err = row.Scan(&g.Run, moment{&g.Started}, moment{&g.Ended}, &g.AllAttempts,
			&g.Usage.InputTokens, &g.Usage.CachedTokens, &g.Usage.OutputTokens, &g.Usage.USD)
		return g, err
	}, `SELECT runs.id, started_at, ended_at, (SELECT count(*) FROM attempts WHERE run_id = ?1), used.* FROM runs,
		(SELECT coalesce(sum(input_tokens), 0), coalesce(sum(cached_tokens), 0), coalesce(sum(output_tokens), 0), sum(usd)
			FROM ledger WHERE run_id = ?1) used WHERE runs.id = ?1`, id)
	if err != nil || g.Run == 0 {
		return g, cmp.Or(err, fault.NotFound.Errorf("there is no run %d", id))
	}
	g.Attempts, err = all(tx, scanSpan, selectSpans+`WHERE run_id = ? ORDER BY rowid DESC LIMIT ?`, id, limit)
	return g, err
}

// SpentOn sums what one run has used for a task.
func (tx *Tx) SpentOn(run task.RunID, id task.ID) (agent.Usage, error) {
	return one(tx, scanUsage, selectUsage+`INDEXED BY ledger_task WHERE task_id = ? AND run_id = ?`, id, run)
}

// OwnSettings lists the settings that tasks have of their own, each set once.
func (tx *Tx) OwnSettings() ([]map[string]string, error) {
	return all(tx, func(row scanner) (settings map[string]string, err error) {
		err = row.Scan(asJSON(&settings))
		return settings, err
	}, `SELECT DISTINCT own ->> 'settings' FROM tasks INDEXED BY tasks_own_settings WHERE own ->> 'settings' IS NOT NULL`)
}

// EndingAt returns the tasks whose latest work ends at one of commits.
func (tx *Tx) EndingAt(commits []git.OID) ([]*record.Task, error) {
	return all(tx, scanTask, selectTasks+`WHERE work ->> 'head' IN (SELECT value FROM json_each(?)) ORDER BY id`, asJSON(&commits))
}
