package approval

import (
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

// level is how far a commit has come. Each level includes the ones before it.
type level int

const (
	unknown level = iota
	// finished is a task's work that passed no gate.
	finished
	// advised has had an advisory review that did not approve it.
	advised
	approved
)

func levelOf(e *Entry) level {
	switch {
	case e.Opinion.Verdict.Approves():
		return approved
	case e.Mode == task.Advisory:
		return advised
	case e.Kind == Finished:
		return finished
	}
	return unknown
}

// standing is what a ledger's entries add up to for one commit.
type standing struct {
	// landed is the best level at which a task finished with the commit. Later reviews do not take it away.
	landed level
	// judged is the level that its reviews have given it.
	judged level
	// rejections has one entry for each project whose last verdict was a rejection that blocks.
	rejections []rejected
	// withheld is set until some review approves the commit.
	withheld bool
	// stopped is the entry by which a guard keeps the commit back, or nil.
	stopped *Entry
	// excused says that somebody has let it past the guards.
	excused bool
}

func (s standing) level() level { return max(s.landed, s.judged) }

// reach is whom a rejection stops.
type reach int

const (
	// nobody is stopped from publishing a commit that had landed with an approval. The review read it only because a push would carry it.
	nobody reach = iota
	// itsProject is for a commit that the rejected task did not make.
	itsProject
	everyProject
)

// rejected is one project's rejection of a commit.
type rejected struct {
	entry *Entry
	reach reach
	// orphaned says that the project is gone, so that every other may treat the rejection as its own.
	orphaned bool
}

func (r rejected) belongsTo(project Project) bool { return r.orphaned || r.entry.Project.is(project) }

// with returns the standing of commit after one more entry.
func (s standing) with(commit git.OID, e *Entry) standing {
	s.rejections = slices.Clone(s.rejections)
	ofProject := func(r rejected) bool { return r.entry.Project.is(e.Project) }
	switch {
	case e.Kind == Stopped:
		s.stopped = e
	case e.Kind == Cleared:
		s.stopped, s.excused = nil, e.By != ""
	case e.Kind == Withheld:
		s.withheld = true
		if i := slices.IndexFunc(s.rejections, ofProject); i >= 0 {
			s.rejections[i].orphaned = true
		}
	case e.Kind == Finished:
		s.landed = max(s.landed, levelOf(e))
	case e.Opinion.Verdict.Approves():
		// One project's reviewer has no say over another's rejection, and neither has its overrule.
		s.judged, s.withheld = approved, false
		s.rejections = slices.DeleteFunc(s.rejections, func(r rejected) bool { return r.belongsTo(e.Project) })
	case e.Opinion.Verdict != task.RequestChanges:
		// A reviewer that gave no verdict takes no approval away.
		s.judged = max(s.judged, levelOf(e))
	case e.Mode == task.Advisory:
		s.judged = advised
	default:
		added := rejected{entry: e, reach: s.reachOf(commit, e)}
		if i := slices.IndexFunc(s.rejections, ofProject); i >= 0 {
			added.reach = max(added.reach, s.rejections[i].reach)
		}
		s.judged = unknown
		s.rejections = append(slices.DeleteFunc(s.rejections, ofProject), added)
	}
	return s
}

func (s standing) reachOf(commit git.OID, rejection *Entry) reach {
	switch {
	case s.landed == approved:
		return nobody
	case slices.Contains(rejection.Inherited, commit):
		return itsProject
	}
	return everyProject
}

// Rejection is why a commit was rejected.
type Rejection struct {
	Project Project
	// Foreign says that only another project than the one that asks can lift it. Orphaned says that its project is gone.
	Foreign, Orphaned bool
	Task              task.ID
	Grounds           string

	reach reach
}

// Rejections are commits whose last verdict in some project was a rejection that blocks.
type Rejections map[git.OID]Rejection

// rejection returns the rejection that matters most to the project asking: another project's, or else its own.
func (s standing) rejection(asking Project) (found Rejection, ok bool) {
	for _, r := range s.rejections {
		foreign := !r.belongsTo(asking)
		if foreign && r.reach != everyProject || ok && (found.Foreign || r.reach < found.reach) {
			continue
		}
		found, ok = Rejection{
			Project: r.entry.Project, Foreign: foreign, Orphaned: r.orphaned && !r.entry.Project.is(asking),
			Task: r.entry.Task, Grounds: r.entry.Opinion.Grounds(), reach: r.reach,
		}, true
	}
	return found, ok
}
