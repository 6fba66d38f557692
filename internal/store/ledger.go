package store

import (
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/task"
)

// Spend is what a task used of one model in one role.
type Spend struct {
	TaskID   task.ID        `json:"task_id"`
	Role     task.Role      `json:"role"`
	Provider agent.Provider `json:"provider"`
	Model    string         `json:"model"`
	Turns    int            `json:"turns"`
	agent.Usage
}

// Bill adds one turn to the ledger.
func (tx *Tx) Bill(run task.RunID, s Spend) error {
	return tx.exec(`INSERT INTO ledger (time, run_id, task_id, role, provider, model, input_tokens, cached_tokens, output_tokens, usd)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		now(), run, s.TaskID, s.Role, s.Provider, s.Model, s.InputTokens, s.CachedTokens, s.OutputTokens, s.USD)
}

// Ledger sums the turns by task, role, provider and model. With only, it
// covers that task alone.
func (tx *Tx) Ledger(only task.ID) ([]Spend, error) {
	return all(tx, scanSpend, selectSpend+`WHERE ? IN (0, task_id) GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4`, only)
}

const selectSpend = `SELECT task_id, role, provider, model, count(*), sum(input_tokens), sum(cached_tokens), sum(output_tokens), sum(usd) FROM ledger `

func scanSpend(row scanner) (s Spend, err error) {
	err = row.Scan(&s.TaskID, &s.Role, &s.Provider, &s.Model, &s.Turns, &s.InputTokens, &s.CachedTokens, &s.OutputTokens, &s.USD)
	return s, err
}
