package record

import (
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

// PullState is how a pull request stands.
type PullState string

// The states.
const (
	PullOpen   PullState = "open"
	PullMerged PullState = "merged"
	PullClosed PullState = "closed"
)

// PullRequest is one that belay has opened, as it was last seen.
type PullRequest struct {
	Number int64     `json:"number"`
	URL    string    `json:"url"`
	State  PullState `json:"state"`
}

// Proposed is a branch that belay has proposed in a pull request, or is to propose. All further work of its tasks goes there.
type Proposed struct {
	Branch string `json:"branch"`
	Base   string `json:"base"`
	Title  string `json:"title"`
	// Issue is the one that the pull request closes, or 0. It was taken for its Label.
	Issue int64  `json:"issue,omitempty"`
	Label string `json:"label,omitempty"`
	// PullRequest is nil until it is opened.
	PullRequest *PullRequest `json:"pull_request"`

	// Head is the commit that belay has last set out to push, and Verdict what the review has said of exactly that, if anything.
	Head    git.OID      `json:"head,omitempty"`
	Verdict task.Verdict `json:"verdict,omitempty"`
	// Sent counts, for each task, the results that the pull request has.
	Sent map[task.ID]int `json:"sent,omitempty"`
	// Shared is the last commit that the local branch and the remote's were both at.
	Shared git.OID `json:"shared,omitempty"`
	// BaseTip is what the base's remote had when a task last began. The team's settings come from there, since the branch may have changed them.
	BaseTip git.OID `json:"base_tip,omitempty"`
	// MergeWith is a commit that the present follow-up has to merge.
	MergeWith Side `json:"merge_with,omitzero"`

	Feedback Feedback `json:"feedback,omitzero"`
	Seen     Seen     `json:"seen,omitzero"`
}

// Side is a commit of somebody else's, with the name of its branch.
type Side struct {
	Name   string  `json:"name"`
	Commit git.OID `json:"commit"`
}

// Feedback is the account of what belay has passed on from a pull request.
type Feedback struct {
	// Passed has a key for each comment, failed check and conflict that a task was told of.
	Passed []string `json:"passed,omitempty"`
	// Rounds counts the follow-ups since a person was last asked.
	Rounds int `json:"rounds,omitempty"`
	// Owed are the comments that have no answer yet.
	Owed []Owed `json:"owed,omitempty"`
}

// Owed is a comment that a task was told of when it had the given number of results.
type Owed struct {
	Comment string  `json:"comment"`
	Task    task.ID `json:"task"`
	Results int     `json:"results"`
	// Delayed says that its author has been told that the task needs a person.
	Delayed bool `json:"delayed,omitempty"`
}

// Seen is what belay knows of a pull request, so that it need not ask again while nothing changes.
type Seen struct {
	// Version is the one that was read, and At when it was last looked at.
	Version string    `json:"version,omitempty"`
	At      time.Time `json:"at,omitzero"`
	// Head has been its head since HeadSince.
	Head      git.OID   `json:"head,omitempty"`
	HeadSince time.Time `json:"head_since,omitzero"`
	// Checks names those that any of its heads has had. Settled says that none is running or expected on this one.
	Checks  []string `json:"checks,omitempty"`
	Settled bool     `json:"settled,omitempty"`
	// Results is a digest of how the checks of Head stand.
	Results string `json:"results,omitempty"`
	// CleanWith is a commit of the base that Head has no conflict with.
	CleanWith git.OID `json:"clean_with,omitempty"`
	// Waits says why it was not merged.
	Waits string `json:"waits,omitempty"`
}

// Live reports whether work still goes to the branch. It is false for nil.
func (p *Proposed) Live() bool {
	return p != nil && (p.PullRequest == nil || p.PullRequest.State == PullOpen)
}

// Lacks reports whether t has a result that the pull request has not been given.
func (p *Proposed) Lacks(t *Task) bool {
	return p.Live() && t.Status == task.Done && len(t.Results) > p.Sent[t.ID]
}
