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
	rejections []*Entry
	// withheld is set until some review approves the commit.
	withheld bool
}

func (s standing) level() level { return max(s.landed, s.judged) }

// with returns the standing after one more entry.
func (s standing) with(e *Entry) standing {
	switch {
	case e.Kind == Withheld:
		s.withheld = true
	case e.Kind == Finished:
		s.landed = max(s.landed, levelOf(e))
	case e.Opinion.Verdict.Approves():
		// One project's reviewer has no say over another's rejection, and neither has its overrule.
		s.judged, s.withheld, s.rejections = approved, false, s.rejectionsBesides(e.Project.ID)
	case e.Opinion.Verdict != task.RequestChanges:
		// A reviewer that gave no verdict takes no approval away.
		s.judged = max(s.judged, levelOf(e))
	case e.Mode == task.Advisory:
		s.judged = advised
	default:
		s.judged, s.rejections = unknown, append(s.rejectionsBesides(e.Project.ID), e)
	}
	return s
}

// rejectionsBesides returns a copy of the rejections, without that of one project.
func (s standing) rejectionsBesides(project ProjectID) []*Entry {
	return slices.DeleteFunc(slices.Clone(s.rejections), func(e *Entry) bool { return e.Project.ID == project })
}

// Rejection is why a commit was rejected.
type Rejection struct {
	Project Project
	// Foreign says that the project is another than the one that asks.
	Foreign bool
	Task    task.ID
	Grounds string
}

// Rejections are commits whose last verdict in some project was a rejection that blocks.
type Rejections map[git.OID]Rejection

// rejection returns the rejection that matters most to the project asking: another project's, or else its own.
func (s standing) rejection(asking ProjectID) (Rejection, bool) {
	entries := s.rejectionsBesides(asking)
	if s.landed == approved {
		// Another project's review read the commit only because a push would have carried it along.
		entries = nil
	}
	if own := slices.IndexFunc(s.rejections, func(e *Entry) bool { return e.Project.ID == asking }); own >= 0 {
		entries = append(entries, s.rejections[own])
	}
	if len(entries) == 0 {
		return Rejection{}, false
	}
	e := entries[0]
	return Rejection{Project: e.Project, Foreign: e.Project.ID != asking, Task: e.Task, Grounds: e.Opinion.Grounds()}, true
}
