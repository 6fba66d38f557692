package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/git"
)

// mergedItself fails a task whose agent has put its commits on the target, past the review.
func (a *attempt) mergedItself(ctx context.Context) error {
	report := a.result.Report
	if !a.place.Isolation.Merges() || report == nil || report.CommitCount == 0 {
		return nil
	}
	target, err := a.checkout.Resolve(ctx, string(git.BranchRef(a.place.Target)))
	if err != nil {
		return err
	}
	since := a.row.Baseline.Scan().Head
	_, made := report.Scan()
	if earlier := a.task.Work; earlier.Open && earlier.Commits > 0 && !a.gate.Bypassed && (a.place.Merge == nil || !a.place.Merge.Done) {
		// What an earlier attempt left on the branch is no more approved than this one's commits.
		since, made = earlier.Base, append(made, earlier.Head)
	}
	commits, err := a.repo.Commits(ctx, git.Between(since, target))
	if err != nil {
		return err
	}
	// What belay itself has merged is on record as finished.
	made, err = a.approvals.Unfinished(made)
	if i := slices.IndexFunc(commits, func(c git.Commit) bool { return slices.Contains(made, c.OID) }); i >= 0 {
		a.bypassed(fmt.Sprintf("%s gained the unapproved commit %s (%s)", a.place.Target, commits[i].OID.Short(), commits[i].Subject), "Check that branch")
	}
	return err
}

// findCaughtUp is for a tip that the target has already. If the task made none
// of its commits, it only caught up with the target, and that is no work.
func (a *attempt) findCaughtUp(ctx context.Context, tip git.OID) error {
	if m := a.place.Merge; m != nil && m.Done || !a.result.Report.Changed() {
		return nil
	}
	commits, err := a.repo.Commits(ctx, git.Between(git.OID(a.row.Baseline.Head), tip))
	_, made := a.result.Report.Scan()
	if a.task.Work.Open {
		made = append(made, a.task.Work.Head)
	}
	a.merge.nothing = !slices.ContainsFunc(commits, func(c git.Commit) bool { return slices.Contains(made, c.OID) })
	return err
}
