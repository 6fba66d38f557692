package store

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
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
	// Error is why it failed, if it did.
	Error string
}

const selectRuns = `SELECT runs.id, tag, pause, mode, error FROM runs `

func scanRun(row scanner) (r Run, err error) {
	err = row.Scan(&r.ID, &r.Tag, asJSON(&r.Pause), asJSON(&r.Mode), &r.Error)
	return r, err
}

// StartRun records a run before it starts any process.
func (tx *Tx) StartRun(tag proc.Tag) (task.RunID, error) {
	return one(tx, scalar[task.RunID], `INSERT INTO runs (tag, started_at) VALUES (?, ?) RETURNING id`, tag, now())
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

// LastRun returns the newest run. Its id is 0 before the first.
func (tx *Tx) LastRun() (Run, error) {
	return maybe(tx, scanRun, selectRuns+`ORDER BY id DESC LIMIT 1`)
}

// UnendedRuns returns the runs that are going or were killed.
func (tx *Tx) UnendedRuns() ([]Run, error) {
	return all(tx, scanRun, selectRuns+`WHERE ended_at IS NULL ORDER BY id`)
}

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
	// Reopened says that a person has sent its work through the gate again.
	Reopened     bool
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
	// Carry is the blame as of the agent's last turn.
	Carry *donecheck.Carry
}

const attemptColumns = `task_id, number, run_id, tag, phase, reason, role, reopened, started_at, ended_at, agent, conversation, starts, neighbours, carry, baseline`

func (a *Attempt) columns() []any {
	return []any{
		&a.TaskID, &a.Number, &a.Run, &a.Tag, &a.Phase, &a.Reason, &a.Role, &a.Reopened, moment{&a.Started}, moment{&a.Ended},
		asJSON(&a.Agent), asJSON(&a.Conversation), asJSON(&a.Starts), asJSON(&a.Neighbours), asJSON(&a.Carry), asJSON(&a.Baseline),
	}
}

func scanAttempt(row scanner) (*Attempt, error) {
	var a Attempt
	return &a, row.Scan(a.columns()...)
}

// SaveAttempt stores an attempt, new or changed.
func (tx *Tx) SaveAttempt(a *Attempt) error {
	return tx.exec(`INSERT OR REPLACE INTO attempts (`+attemptColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, a.columns()...)
}

// LastAttempt returns a task's newest attempt, or nil.
func (tx *Tx) LastAttempt(id task.ID) (*Attempt, error) {
	return maybe(tx, scanAttempt, `SELECT `+attemptColumns+` FROM attempts WHERE task_id = ? ORDER BY number DESC LIMIT 1`, id)
}

// Key names the attempt in refs. The tag tells apart the projects of one repository.
func (a *Attempt) Key() string {
	return fmt.Sprintf("task-%d/%d-%s", a.TaskID, a.Number, strings.ToLower(string(a.Tag[:8])))
}

var keyInRef = regexp.MustCompile(`/task-(\d+)/(\d+)-`)

// AttemptOf returns the attempt whose key is in ref, or nil if it is none of this project's.
func (tx *Tx) AttemptOf(ref git.Ref) (*Attempt, error) {
	m := keyInRef.FindStringSubmatch(string(ref))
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
	return maybe(tx, scanAttempt, `SELECT `+attemptColumns+` FROM attempts WHERE task_id = ? AND number = ?`, id, number)
}

// CheckLeftovers lists the untracked files that the check command has made.
func (tx *Tx) CheckLeftovers() ([]string, error) {
	return all(tx, scalar[string], `SELECT path FROM check_leftovers`)
}

// SetCheckLeftovers replaces that list.
func (tx *Tx) SetCheckLeftovers(paths []string) error {
	err := tx.exec(`DELETE FROM check_leftovers`)
	for i := 0; i < len(paths) && err == nil; i++ {
		err = tx.exec(`INSERT OR IGNORE INTO check_leftovers VALUES (?)`, paths[i])
	}
	return err
}

// UnendedAttempts returns the attempts that are going or were killed.
func (tx *Tx) UnendedAttempts() ([]*Attempt, error) {
	return all(tx, scanAttempt, `SELECT `+attemptColumns+` FROM attempts WHERE ended_at IS NULL ORDER BY task_id`)
}
