// Package approval says which commits belay may publish, and on whose word.
//
// A repository has one [Ledger], which all its projects and features append to. Code that pushes,
// merges or opens a pull request takes a [Grant], and only [Ledger.Authorize] can make one.
package approval

import (
	"time"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

// Kind is what an entry says of its commits.
type Kind string

const (
	// Judged records a verdict on the commits, by a reviewer or by a person.
	Judged Kind = "judged"
	// Finished records the commits as a task's finished work, under the verdict that let them through, if there was one.
	Finished Kind = "finished"
	// Withheld records commits that stood rejected, or still waited for a review, when their project or feature was removed.
	Withheld Kind = "withheld"
	// Stopped records commits that a guard keeps back.
	Stopped Kind = "stopped"
	// Cleared records that they have passed since or, with By, that somebody has let them through as they are.
	Cleared Kind = "cleared"
)

// ProjectID tells a project or a feature from the others in its repository, even after a move.
type ProjectID string

// Project is a project or a feature that uses a ledger.
type Project struct {
	ID ProjectID `json:"id"`
	// Dir is where the project was at the time.
	Dir string `json:"dir"`
}

// is reports whether other is the same project, or one that was started afresh in its place.
func (p Project) is(other Project) bool { return p.ID == other.ID || p.Dir == other.Dir }

// Entry is one record in a ledger. The ledger sets Time and Project.
type Entry struct {
	Kind    Kind      `json:"kind"`
	Time    time.Time `json:"time"`
	Project Project   `json:"project"`
	Task    task.ID   `json:"task,omitempty"`
	// By is the reviewer's provider, or the person who overruled it.
	By string `json:"by,omitempty"`
	// Guard is the one that has stopped the commits.
	Guard   task.Guard   `json:"guard,omitempty"`
	Mode    task.Mode    `json:"mode,omitempty"`
	Opinion task.Opinion `json:"opinion,omitzero"`
	Commits []git.OID    `json:"commits"`
	// Inherited are those of a rejection's commits that were there before its task began.
	Inherited []git.OID `json:"inherited,omitempty"`
}

// Judgment is the entry for a review of commits.
func Judgment(id task.ID, review *gate.Review, commits []git.OID) Entry {
	entry := Completion(id, review, commits)
	entry.Kind = Judged
	if review.Verdict == task.RequestChanges {
		// A later reviewer of the same commits is told these findings.
		entry.Opinion = review.Opinion
	}
	return entry
}

// Completion is the entry for a task's finished commits. review is nil if the task passed no gate.
func Completion(id task.ID, review *gate.Review, commits []git.OID) Entry {
	entry := Entry{Kind: Finished, Task: id, Commits: commits}
	if review == nil {
		return entry
	}
	entry.By, entry.Mode, entry.Opinion.Verdict = review.Who(), review.Mode, review.Verdict
	if review.Overrule != nil {
		entry.By = review.Overrule.By
	}
	return entry
}
