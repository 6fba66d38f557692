package approval

import (
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Origin is who chose the commits that are to be published.
type Origin int

const (
	// ByBelay is a push of belay's own. It must not carry the user's commits along.
	ByBelay Origin = iota
	// ByAgent is an agent's push, or the merge of its branch.
	ByAgent
	// ByPerson is a branch that a person asks to publish, and may have committed to by hand.
	ByPerson
)

// Policy is the rule in force at the moment of a push or a merge.
type Policy struct {
	// Gate is the review gate's mode, or "" while the gate is off.
	Gate   task.Mode
	Origin Origin
}

// needs is the level that a commit must have reached.
func (p Policy) needs() level {
	switch {
	case p.Origin == ByPerson:
		return unknown
	case p.Gate.Blocks():
		return approved
	case p.Gate == task.Advisory:
		return advised
	case p.Origin == ByBelay:
		return finished
	}
	return unknown
}

// Grant allows one object to be published. The zero value allows nothing.
type Grant struct {
	tip     git.OID
	granted bool
}

// Covers reports whether the grant is for tip. The empty tip stands for the deletion of a ref.
func (g Grant) Covers(tip git.OID) bool { return g.granted && g.tip == tip }

// ForSavedWork grants the push of a recovery ref to a branch of the same name, which is never one that work is merged into.
// No review has seen such work. It goes out only because a person asks for that, by a command or by the setting salvage.push.
func ForSavedWork(saved git.Tip) (SavedGrant, error) {
	if !saved.Ref.Under(git.Namespace + "recovered/") {
		return SavedGrant{}, fmt.Errorf("%s is not a recovery ref", saved.Ref)
	}
	return SavedGrant{saved}, nil
}

// SavedGrant allows one recovery ref to be pushed. It is no [Grant], so it can deliver no task's work.
type SavedGrant struct{ saved git.Tip }

// Update is the push that the grant allows.
func (g SavedGrant) Update() git.Update {
	return git.Update{To: git.BranchRef(strings.TrimPrefix(string(g.saved.Ref), "refs/")), OID: g.saved.OID}
}

// Authorize grants the publishing of tip, which adds the given commits to its destination.
// If the policy does not allow one of them, the error is a [*Refusal].
func (l *Ledger) Authorize(tip git.OID, adds []git.OID, policy Policy) (Grant, error) {
	var refusal *Refusal
	err := l.view(func(commits map[git.OID]standing) {
		for _, commit := range adds {
			cause, rejection := policy.objection(commits[commit], l.project)
			switch {
			case cause == allowed:
			case refusal == nil || cause > refusal.Cause:
				refusal = &Refusal{Cause: cause, Commits: []git.OID{commit}, Rejection: rejection}
			case cause == refusal.Cause:
				refusal.Commits = append(refusal.Commits, commit)
			}
		}
	})
	if err != nil {
		return Grant{}, err
	}
	if refusal != nil {
		return Grant{}, refusal
	}
	return Grant{tip: tip, granted: true}, nil
}

// objection says why the project asking may not publish a commit with that standing.
func (p Policy) objection(s standing, asking Project) (Cause, Rejection) {
	rejection, isRejected := s.rejection(asking)
	switch {
	case s.stopped != nil:
		return Guarded, Rejection{Project: s.stopped.Project, Foreign: !s.stopped.Project.is(asking), Task: s.stopped.Task, Grounds: string(s.stopped.Guard)}
	case isRejected && rejection.Foreign:
		// A project's settings decide only what becomes of its own rejections.
		return Rejected, rejection
	case isRejected && rejection.reach != nobody && (p.Gate.Blocks() || s.level() < p.needs()):
		return Rejected, rejection
	case s.level() == approved:
	case p.Gate.Blocks() && s.level() == advised:
		return NotApproved, Rejection{}
	case p.Gate.Blocks() && s.withheld:
		return LeftByFeature, Rejection{}
	case s.level() < p.needs():
		return Unreviewed, Rejection{}
	}
	return allowed, Rejection{}
}

// Cause is why a commit may not be published. A greater one is the graver.
type Cause int

const (
	allowed Cause = iota
	// Unreviewed is a commit that no review has covered, or that is no task's work.
	Unreviewed
	// LeftByFeature is one that was waiting for a review when its feature was removed.
	LeftByFeature
	// NotApproved is one that only an advisory gate let through.
	NotApproved
	// Rejected is one whose rejection stands.
	Rejected
	// Guarded is one that a guard has stopped.
	Guarded
)

// Refusal names the commits that keep a push or a merge from being granted.
type Refusal struct {
	// Cause is the gravest that any commit has, and Commits are those that have it, in the order asked.
	Cause   Cause
	Commits []git.OID
	// Rejection is that of the first commit, if the cause is Rejected. If it is Guarded, the grounds are the guard's name.
	Rejection Rejection
}

func (r *Refusal) Error() string {
	first, last := r.Commits[0].Short(), r.Commits[len(r.Commits)-1].Short()
	switch r.Cause {
	case Rejected:
		return fmt.Sprintf("the review of %s rejected %s", r.Rejection.Whose(), first)
	case Guarded:
		return fmt.Sprintf("the %s guard stopped %s in %s", r.Rejection.Grounds, first, r.Rejection.Whose())
	case NotApproved:
		return fmt.Sprintf("that would publish %s that an advisory review did not approve (%s), and the gate blocks now", text.Count(len(r.Commits), "commit"), last)
	case LeftByFeature:
		return first + " was rejected, or never reviewed, in a feature that is removed"
	}
	return fmt.Sprintf("that would publish %s of yours (%s)", text.Count(len(r.Commits), "unreviewed commit"), last)
}

// Advice says what a person can do about the refused commits.
func (r *Refusal) Advice() string {
	switch {
	case r.Cause == Unreviewed:
		return "push that yourself"
	case r.Cause == Guarded:
		return "overrule the guard, or take the commit off the branch"
	case r.Cause == Rejected && r.Rejection.Foreign:
		return "have it approved in that project, or take it off the branch"
	}
	return "take it off the branch, or push it yourself"
}

// Whose names the task whose review it was, with its project if that is another.
func (r Rejection) Whose() string {
	if r.Orphaned {
		return fmt.Sprintf("task %d in the removed %s", r.Task, text.Path(r.Project.Dir))
	}
	if r.Foreign {
		return fmt.Sprintf("task %d in %s", r.Task, text.Path(r.Project.Dir))
	}
	return fmt.Sprintf("task %d", r.Task)
}
