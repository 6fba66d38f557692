package store

import (
	"cmp"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// TaskQuery selects a page of tasks.
type TaskQuery struct {
	Status task.Status
	// Search is a part of the title.
	Search string
	// From is the last id of the page before, or 0. Newest reverses the order.
	From   task.ID
	Newest bool
	Limit  int
}

// TaskPage returns the tasks that q selects.
func (tx *Tx) TaskPage(q TaskQuery) ([]*record.Task, error) {
	status, order := `?1 = ''`, `id > ?3 ORDER BY id`
	if q.Status != "" {
		status = `status = ?1`
	}
	if q.Newest {
		q.From, order = cmp.Or(q.From, 1<<62), `id < ?3 ORDER BY id DESC`
	}
	return all(tx, scanTask, selectTasks+`WHERE `+status+` AND instr(lower(title), lower(?2)) AND `+order+` LIMIT ?4`, q.Status, q.Search, q.From, q.Limit)
}

// LatestEvents returns events newest first, from before a sequence number or, with 0, from the end.
func (tx *Tx) LatestEvents(id task.ID, before int64, limit int) ([]journal.Event, error) {
	filter := `?1 = 0`
	if id != 0 {
		filter = `task_id = ?1`
	}
	return all(tx, scanEvent, selectEvents+`WHERE `+filter+` AND seq < ?2 ORDER BY seq DESC LIMIT ?3`, id, cmp.Or(before, 1<<62), limit)
}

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

// TaskSpend is all that one task has used.
type TaskSpend struct {
	TaskID task.ID `json:"task_id"`
	agent.Usage
}

// LatestSpend sums the ledger for each of the newest tasks that used a model.
func (tx *Tx) LatestSpend(limit int) ([]TaskSpend, error) {
	return all(tx, func(row scanner) (s TaskSpend, err error) {
		err = row.Scan(&s.TaskID, &s.InputTokens, &s.CachedTokens, &s.OutputTokens, &s.USD)
		return s, err
	}, `SELECT task_id, sum(input_tokens), sum(cached_tokens), sum(output_tokens), sum(usd) FROM ledger
		WHERE task_id > 0 GROUP BY task_id ORDER BY task_id DESC LIMIT ?`, limit)
}

// Spent sums the whole ledger.
func (tx *Tx) Spent() (agent.Usage, error) {
	return maybe(tx, func(row scanner) (u agent.Usage, err error) {
		err = row.Scan(&u.InputTokens, &u.CachedTokens, &u.OutputTokens, &u.USD)
		return u, err
	}, `SELECT coalesce(sum(input_tokens), 0), coalesce(sum(cached_tokens), 0), coalesce(sum(output_tokens), 0), sum(usd) FROM ledger`)
}

// LastVerdict is that of a task's latest reproduction, or "".
func (tx *Tx) LastVerdict(id task.ID) (record.Likeness, error) {
	return maybe(tx, scalar[record.Likeness], `SELECT verdict FROM reproductions WHERE task_id = ? ORDER BY id DESC LIMIT 1`, id)
}
