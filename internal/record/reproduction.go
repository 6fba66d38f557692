package record

import (
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

// Likeness is the verdict on a reproduction.
type Likeness string

// The verdicts.
const (
	// Identical is the same tree, and Equivalent another on which the project's tests pass too.
	Identical    Likeness = "IDENTICAL"
	Equivalent   Likeness = "EQUIVALENT"
	Inconclusive Likeness = "INCONCLUSIVE"
	Divergent    Likeness = "DIVERGENT"
)

// Likenesses lists the verdicts from best to worst.
func Likenesses() []Likeness { return []Likeness{Identical, Equivalent, Inconclusive, Divergent} }

// Reproduction is one more run of a done task, compared with the original.
type Reproduction struct {
	// ID is 0 unless it is stored.
	ID       int      `json:"id"`
	TaskID   task.ID  `json:"task_id"`
	Title    string   `json:"title"`
	Verdict  Likeness `json:"verdict"`
	Reason   string   `json:"reason"`
	Warnings []string `json:"warnings"`

	Base       git.OID    `json:"base"`
	BaseSource BaseSource `json:"base_source"`
	// The trees include what was left uncommitted. The replay's objects are not kept.
	OriginalCommit git.OID `json:"original_commit"`
	OriginalTree   git.OID `json:"original_tree"`
	ReplayCommit   git.OID `json:"replay_commit"`
	ReplayTree     git.OID `json:"replay_tree"`
	// Diff leads from the original's change to the replay's.
	DiffStat string    `json:"diff_stat"`
	Diff     string    `json:"diff"`
	Tests    []TestRun `json:"tests"`

	Setting
	Provider     agent.Provider `json:"provider"`
	Model        string         `json:"model"`
	AgentVersion string         `json:"agent_version"`
	Usage        agent.Usage    `json:"usage"`
	StartedAt    time.Time      `json:"started_at"`
	Seconds      float64        `json:"seconds"`
	Transcript   string         `json:"transcript"`
}

// Tested is what a test run was on.
type Tested string

// What is tested.
const (
	OnOriginal Tested = "original"
	OnReplay   Tested = "replay"
	// OnBoth is the original's changed tests on the replay's code.
	OnBoth Tested = "original_tests_on_replay"
)

// TestRun is one run of the test command.
type TestRun struct {
	On      Tested `json:"on"`
	Command string `json:"command"`
	Passed  bool   `json:"passed"`
	// How is "passed" or "exited with status 1", and Output the end of what it printed.
	How    string `json:"how"`
	Output string `json:"output"`
}
