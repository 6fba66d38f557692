package run

import (
	"cmp"
	"context"
	"errors"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
)

// ownCommits lists the task's commits: in a place of its own, those that its target lacks.
func (a *attempt) ownCommits(ctx context.Context) []git.OID {
	report := a.result.Report
	if report == nil {
		return nil
	}
	var names []git.OID
	for _, commit := range report.Commits {
		names = append(names, git.OID(commit.SHA))
	}
	since, err := git.OID(a.row.Baseline.Head), error(nil)
	switch merges := a.place.Isolation.Merges(); {
	case merges && a.place.Merge != nil && a.result.Reason == "":
		return nil
	case merges && a.result.Reason != "" && len(names) > 0:
		since, err = a.repo.Resolve(ctx, string(git.BranchRef(a.place.Target)))
	case len(names) == report.CommitCount && a.approvedBeforeHead() == "":
		return names
	}
	tip := cmp.Or(a.approvedBeforeHead(), git.OID(report.Head))
	commits, listErr := a.repo.Commits(ctx, git.Range{Tips: []git.OID{tip}, Not: []git.OID{since, git.OID(a.row.Baseline.Head), a.place.Remote}})
	if err = errors.Join(err, listErr); err != nil {
		a.note("the task's commits could not be listed: " + err.Error())
	}
	return without(git.Names(commits), a.othersCommits())
}

// countCommits corrects the done check's count, where not all that the branch has gained is the task's.
func (a *attempt) countCommits(w *record.Work, status task.Status, own []git.OID) {
	if a.place.Isolation.Merges() && a.result.Report != nil {
		if w.Commits = len(own); a.place.Merge != nil && len(own) == 0 {
			w.Commits = a.place.Merge.Commits
		}
	}
	approved := a.approvedBeforeHead()
	if approved == "" || status != task.Done && a.result.Reason != task.NotDelivered {
		return
	}
	if w.Head, w.Commits = approved, len(own); status == task.Done {
		a.note("only " + approved.Short() + " was approved; what came after it was neither reviewed nor pushed")
	}
}

// approvedBeforeHead is the commit that the gate cleared in place, if the branch has
// gone on from it. What follows it is somebody else's, made while belay was not running.
func (a *attempt) approvedBeforeHead() git.OID {
	g := a.gate.State
	if g == nil || !g.Cleared || len(g.Tips) == 0 || a.result.Report == nil || a.place.Isolation.Merges() || string(g.Tips[0].OID) == a.result.Report.Head {
		return ""
	}
	return g.Tips[0].OID
}
