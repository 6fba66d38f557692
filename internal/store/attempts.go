package store

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Attempt is one try at a task, with all that recovery needs to end it.
type Attempt struct {
	TaskID task.ID
	Number int
	Run    task.RunID
	// Tag marks the processes of its agent and its check command.
	Tag    proc.Tag
	Phase  task.Phase
	Reason task.Reason
	// Role is the one at work, under --multi-agent.
	Role task.Role
	// Reopening counts how often a person has sent its work through the gate again. Each time has a row of its own.
	Reopening int
	// Base and Head are the commits between which its work lies, once it has ended.
	Base, Head   git.OID
	Started      time.Time
	Ended        time.Time
	Agent        agent.Config
	Conversation agent.Conversation
	// Starts is the snapshot of each repository as the attempt found it.
	Starts []salvage.Snapshot
	// Neighbours are the paths that other tasks had changed in a shared tree when it began.
	Neighbours []text.Raw
	// Baseline is nil outside a repository, and once the attempt has ended.
	Baseline *donecheck.Baseline
	// Carry lists the task's uncommitted paths as of the agent's last turn.
	Carry *donecheck.Carry
}

const attemptColumns = `task_id, number, run_id, tag, phase, reason, role, reopening, base, head,
	started_at, ended_at, agent, conversation, starts, neighbours, carry, baseline`

const selectAttempts = `SELECT ` + attemptColumns + `, coalesce((SELECT entries FROM listings WHERE listings.id = listing), 'null') FROM attempts `

func (a *Attempt) columns() []any {
	return []any{
		&a.TaskID, &a.Number, &a.Run, &a.Tag, &a.Phase, &a.Reason, &a.Role, &a.Reopening, &a.Base, &a.Head,
		moment{&a.Started}, moment{&a.Ended},
		asJSON(&a.Agent), asJSON(&a.Conversation), asJSON(&a.Starts), asJSON(&a.Neighbours), asJSON(&a.Carry), asJSON(&a.Baseline),
	}
}

func scanAttempt(row scanner) (*Attempt, error) {
	var a Attempt
	var entries []scan.Entry
	err := row.Scan(append(a.columns(), asJSON(&entries))...)
	if a.Baseline != nil && entries != nil {
		a.Baseline = a.Baseline.WithEntries(entries)
	}
	return &a, err
}

// Reopened reports whether a person has sent the attempt's work through the gate again, without its agent.
func (a *Attempt) Reopened() bool { return a.Reopening > 0 }

// SaveAttempt stores a new attempt, or brings one up to date. The store refuses to change one that has ended.
func (tx *Tx) SaveAttempt(a *Attempt) error {
	listing, baseline, err := tx.saveListing(a.Baseline)
	if err != nil {
		return err
	}
	row := *a
	row.Baseline = baseline
	return tx.exec(`INSERT INTO attempts (`+attemptColumns+`, listing)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19)
		ON CONFLICT DO UPDATE SET phase = ?5, reason = ?6, role = ?7, base = ?9, head = ?10, ended_at = ?12,
		conversation = ?14, starts = ?15, carry = ?17, baseline = ?18, listing = ?19`, append(row.columns(), listing)...)
}

// LastAttempt returns a task's newest attempt, or nil.
func (tx *Tx) LastAttempt(id task.ID) (*Attempt, error) {
	return maybe(tx, scanAttempt, selectAttempts+`WHERE task_id = ? ORDER BY number DESC, reopening DESC LIMIT 1`, id)
}

// Key names the attempt in refs. The tag tells apart the projects of one repository.
func (a *Attempt) Key() string {
	return fmt.Sprintf("task-%d/%d-%s", a.TaskID, a.Number, strings.ToLower(string(a.Tag[:8])))
}

var keyInRef = text.Pattern(`/task-(\d+)/(\d+)-`)

// AttemptOf returns the attempt whose key is in ref, or nil if it is none of this project's.
func (tx *Tx) AttemptOf(ref git.Ref) (*Attempt, error) {
	m := keyInRef().FindStringSubmatch(string(ref))
	if m == nil {
		return nil, nil
	}
	id, _ := strconv.Atoi(m[1]) // Too many digits name no attempt.
	number, _ := strconv.Atoi(m[2])
	a, err := tx.Attempt(task.ID(id), number)
	if err != nil || a == nil || !strings.Contains(string(ref), "/"+a.Key()) {
		return nil, err
	}
	return a, nil
}

// Attempt returns one attempt, or nil.
func (tx *Tx) Attempt(id task.ID, number int) (*Attempt, error) {
	return maybe(tx, scanAttempt, selectAttempts+`WHERE task_id = ? AND number = ? ORDER BY reopening DESC LIMIT 1`, id, number)
}

// CheckLeftovers lists the untracked files that the check command has made.
func (tx *Tx) CheckLeftovers() ([]string, error) {
	return all(tx, scalar[string], `SELECT path FROM check_leftovers`)
}

// SetCheckLeftovers replaces that list.
func (tx *Tx) SetCheckLeftovers(paths []string) error {
	if err := tx.exec(`DELETE FROM check_leftovers`); err != nil {
		return err
	}
	for _, path := range paths {
		if err := tx.exec(`INSERT OR IGNORE INTO check_leftovers VALUES (?)`, path); err != nil {
			return err
		}
	}
	return nil
}

// UnendedAttempts returns the attempts that are going or were killed.
func (tx *Tx) UnendedAttempts() ([]*Attempt, error) {
	return all(tx, scanAttempt, selectAttempts+`WHERE ended_at IS NULL ORDER BY task_id`)
}
