package record

import (
	"cmp"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Place is where a task works, if not in place, and where its work is to go.
type Place struct {
	Isolation task.Isolation `json:"isolation,omitempty"`
	// Executor is Host, or else Isolation is OwnWorktree.
	Executor task.Executor `json:"executor,omitempty"`
	Branch   string        `json:"branch,omitempty"`
	Target   string        `json:"target,omitempty"`
	// Worker is the fleet worker that its agent last ran on.
	Worker string `json:"worker,omitempty"`
	// Waits says why no worker has the task yet, during a run.
	Waits string `json:"waits,omitempty"`
	// Worktree is the one that the task holds, if any.
	Worktree text.Raw `json:"worktree,omitempty"`
	// ForPullRequest is the branch that a pull request will propose Target for.
	ForPullRequest string `json:"for_pull_request,omitempty"`
	// Remote is what the target's remote had when the task was last merged with it.
	Remote git.OID `json:"remote,omitempty"`
	// Seen is the latest commit of the target that belay merged into the task's
	// branch, and Made lists the merge commits that belay made for the task.
	Seen git.OID   `json:"seen,omitempty"`
	Made []git.OID `json:"made,omitempty"`
	// Merge is the latest intent to advance the target.
	Merge *Merge `json:"merge,omitempty"`
	// Sent describes the pushes that are on record, which a replay finds delivered again.
	Sent []string `json:"sent,omitempty"`
}

// Home is the user's branch that the task began from.
func (p Place) Home() string { return cmp.Or(p.ForPullRequest, p.Target) }

// Merge is one advance of a target branch.
type Merge struct {
	From git.OID `json:"from"`
	To   git.OID `json:"to"`
	// Commits counts the task's own among those that it brings.
	Commits int `json:"commits"`
	// Done says that the advance is on record as having happened.
	Done bool `json:"done,omitempty"`
}

// Since is the commit that the task's change is measured from: its base, or
// what its target had when it was merged.
func (t *Task) Since() git.OID {
	if t.Place.Merge != nil {
		return t.Place.Merge.From
	}
	return t.Work.Base
}

// Merged reports whether the task's merge into its target is on record as having happened.
func (p Place) Merged() bool { return p.Merge != nil && p.Merge.Done }

// ResultBranch is the branch that a done task's commits went to.
func (t *Task) ResultBranch() string {
	switch {
	case t.Place.Merged():
		return t.Place.Target
	case t.Place.Isolation.Merges():
		return t.Place.Branch
	}
	return cmp.Or(t.Work.LandedOn, t.Work.Branch)
}
