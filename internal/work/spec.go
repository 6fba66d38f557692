// Package work is WORK: an agent's turns on a task, with the done check and the
// hand-backs between them. It takes a plain spec and gives a plain result, and
// knows nothing of the store, so that it can run wherever the workspace is.
package work

import (
	"io"
	"time"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/ports"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
)

const (
	// MaxHandBacks is how often an attempt's turn is handed back, for any reason.
	MaxHandBacks = 2
	// MaxCheckFixes is how often a failing check goes back to the agent.
	MaxCheckFixes = 2
	// MaxGuardFixes is how often the findings of the guards do.
	MaxGuardFixes = 2
	// CheckOutput is how many bytes from the end of the check command's output the agent gets.
	CheckOutput = 16 << 10
)

// Spec is everything that WORK needs. It survives encoding/json.
type Spec struct {
	TaskID  task.ID      `json:"task_id"`
	Attempt int          `json:"attempt"`
	Role    task.Role    `json:"role"`
	Project string       `json:"project"`
	Dir     string       `json:"dir"`
	Agent   agent.Config `json:"agent"`
	// Brief is the task. An agent that cannot resume gets it with every prompt.
	Brief string `json:"brief"`
	// Verbatim says that Brief is a recorded prompt, to which nothing is added.
	Verbatim bool `json:"verbatim,omitempty"`
	// FollowUp, if set, continues an attempt that has had turns already.
	FollowUp string `json:"follow_up,omitempty"`
	// Baseline is nil in a directory that is no repository.
	Baseline *donecheck.Baseline `json:"baseline"`
	Rules    Rules               `json:"rules"`
	// Caches names more directories that a tool can make again.
	Caches []string `json:"caches,omitempty"`
	// Hold guards the agent's pushes, or keeps them back. On the host it is nil with neither guards nor a review gate.
	Hold   *hold.Spec `json:"hold,omitempty"`
	Saving Saving     `json:"saving"`
	// Saved is the latest snapshot of each repository.
	Saved []salvage.Snapshot `json:"saved"`
	// So is how far the attempt has come.
	So Progress `json:"progress"`
	// Timeout and Budget, if set, limit this call of Do. Spent is what a start that was cut off has used of the budget.
	Timeout time.Duration `json:"timeout,omitempty"`
	agent.Budget
	Spent agent.Usage   `json:"spent,omitzero"`
	Ports ports.Range   `json:"ports,omitempty"`
	Grace time.Duration `json:"grace"`
}

// Rules say what done means.
type Rules struct {
	Committed bool `json:"committed"`
	Pushed    bool `json:"pushed"`
	// Branch is the task's own, if it has one.
	Branch string `json:"branch,omitempty"`
}

// Options returns the done check's options for the rules.
func (r Rules) Options() donecheck.Options {
	return donecheck.Options{Pushed: r.Pushed, PushTarget: true, Branch: r.Branch}
}

// Progress carries over from one call of Do to the next within an attempt.
type Progress struct {
	Turns        int                `json:"turns"`
	HandBacks    int                `json:"hand_backs"`
	Asked        bool               `json:"asked"`
	Conversation agent.Conversation `json:"conversation"`
	// Reports are what the agent has said of its work so far, oldest first.
	Reports []string `json:"reports,omitempty"`
	// Switched says that the agent's git has run a command that can check out another branch.
	Switched bool `json:"switched,omitempty"`
	// Stashed says that the agent has run git stash.
	Stashed bool `json:"stashed,omitempty"`
}

// Result is how WORK ended. It survives encoding/json.
type Result struct {
	// Reason is "" if the agent is finished and nothing is outstanding.
	Reason task.Reason `json:"reason"`
	// Why explains the reason to a person.
	Why     string      `json:"why,omitempty"`
	Signal  task.Signal `json:"signal,omitempty"`
	Message string      `json:"message"`
	// Failure is the agent's, if it gave no answer.
	Failure *agent.Failure `json:"failure,omitempty"`
	// Obstacle says that committing is impossible until a person acts.
	Obstacle bool `json:"obstacle,omitempty"`
	// Report and Carry describe the tree as WORK left it. They are nil where
	// it was not checked.
	Report *donecheck.Report `json:"report"`
	Carry  *donecheck.Carry  `json:"carry"`
	// Ignored are the files that the agent has made and git ignores, other than caches.
	Ignored scan.Ignored `json:"ignored,omitempty"`
	// Held are all of the task's pushes that wait for a review.
	Held []gate.HeldPush `json:"held,omitempty"`
	// Saved is the latest snapshot of each repository. With Unsaved, the tree
	// has changed since, because the last snapshot failed.
	Saved   []salvage.Snapshot `json:"saved"`
	Unsaved bool               `json:"unsaved,omitempty"`
	So      Progress           `json:"progress"`
	Usage   agent.Usage        `json:"usage"`
	Notes   []string           `json:"notes,omitempty"`
}

// Observer follows WORK as it happens. An error from it ends WORK.
type Observer interface {
	// Writer receives the transcript.
	io.Writer
	// Activity is what the agent is doing now.
	Activity(line string)
	// Prompting gives a turn's exact prompt, before the agent gets it. The transcript has it from nowhere else.
	Prompting(turn int, prompt string) error
	// Began gives the conversation's id as soon as there is one.
	Began(id string) error
	// TurnEnded reports a turn's spending, before its answer is judged.
	TurnEnded(reply agent.Reply) error
	// Saved gives the snapshots of each checkpoint and of each turn's end.
	Saved(snapshots []salvage.Snapshot) error
	// HandingBack comes before the turn that it announces.
	HandingBack(reason task.Reason, why string, soFar Result) error
}
