package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
)

// brings lists the commits that a merge adds to the target, but for a teammate's.
// It refuses those that the user has taken off the target and nobody has looked at since.
func (a *attempt) brings(ctx context.Context, base, merged git.OID) ([]git.OID, error) {
	span := git.Range{Tips: []git.OID{merged}, Not: []git.OID{base, a.place.Remote}}
	commits, err := a.repo.Commits(ctx, span)
	if err != nil {
		return nil, err
	}
	brought := git.Names(commits)
	gated := a.gate.State != nil
	if gated && slices.ContainsFunc(brought, func(oid git.OID) bool { return !slices.Contains(a.gate.Commits, oid) }) {
		a.gate.Cleared, a.place.Approved = false, ""
		return nil, errors.New("that would bring in commits that the review did not cover")
	}
	isNew := func(oid git.OID) bool {
		return slices.Contains(a.place.Made, oid) || slices.ContainsFunc(a.result.Report.Commits, func(c donecheck.Commit) bool { return c.SHA == string(oid) })
	}
	if a.place.Seen == "" && !slices.ContainsFunc(brought, func(oid git.OID) bool { return !isNew(oid) }) {
		return brought, nil
	}
	span.Tips = []git.OID{git.OID(a.row.Baseline.Head), a.place.Seen}
	lost, err := a.repo.Commits(ctx, span)
	if lost = slices.DeleteFunc(lost, func(c git.Commit) bool { return !slices.Contains(brought, c.OID) }); len(lost) == 0 {
		return brought, err
	}
	what := fmt.Sprintf("%s that %s has lost, such as %s (%s)", text.Count(len(lost), "commit"), a.place.Target, lost[0].OID.Short(), lost[0].Subject)
	if !gated && !a.row.Reopened {
		return nil, fmt.Errorf("that would bring back %s; to merge all the same, run: belay review retry %d", what, a.task.ID)
	}
	a.note("the merge brings back " + what)
	// Unreviewed, they are still the user's own, and belay must not push them.
	return slices.DeleteFunc(brought, func(oid git.OID) bool { return !gated && slices.Contains(git.Names(lost), oid) }), nil
}

// advance records the intent, then moves the target.
func (a *attempt) advance(ctx context.Context, base, merged git.OID, brought []git.OID) error {
	// The merges that belay made add nothing of their own.
	grant, err := a.approvals.Authorize(merged, without(brought, a.place.Made), approval.Policy{Gate: a.settings.Review.Gate(), Origin: approval.ByAgent})
	if err != nil {
		return err
	}
	own := without(brought, slices.Concat(a.place.Made, a.othersCommits()))
	if a.gate.State == nil {
		// Unreviewed, the user's commits on the task's branch are not belay's to push.
		brought = without(brought, a.result.Report.Authors().Others)
	}
	intent := &record.Merge{From: base, To: merged, Commits: len(own)}
	if earlier := a.place.Merge; earlier != nil && earlier.Done && !slices.Contains(brought, earlier.To) {
		// What follows a task's merge is the integration of a teammate's commits.
		intent.From, intent.Commits = earlier.From, earlier.Commits+intent.Commits
	}
	a.place.Merge = intent
	if err := a.approvals.Append(ctx, approval.Completion(a.task.ID, a.gate.verdict(), brought)); err != nil {
		return err
	}
	if err := a.Update(ctx, a.save); err != nil {
		return err
	}
	crash.At(crash.MergeRecorded)
	if err := a.moveTarget(ctx, mergequeue.Advance.Do, base, merged, grant); err != nil {
		return err
	}
	crash.At(crash.Merged)
	return a.recordMerge(ctx)
}

// advanceStep is a method of [mergequeue.Advance].
type advanceStep func(mergequeue.Advance, context.Context) (notes []string, err error)

func (a *attempt) moveTarget(ctx context.Context, how advanceStep, from, to git.OID, grant approval.Grant) error {
	return a.WithTree(ctx, func() error {
		notes, err := how(mergequeue.Advance{Project: a.checkout, Source: a.repo, Branch: a.place.Target, From: from, To: to, Grant: grant}, ctx)
		a.note(notes...)
		return err
	})
}

func (a *attempt) recordMerge(ctx context.Context) error {
	m := a.place.Merge
	if m.Done {
		return nil
	}
	m.Done = true
	detail := a.detail(fmt.Sprintf("merged into %s at %s", a.place.Target, m.To.Short()))
	detail.Base, detail.Head, detail.Ref = m.From, m.To, git.BranchRef(a.place.Target)
	return a.Update(ctx, func(tx *store.Tx) error {
		return errors.Join(a.save(tx), tx.Record(journal.TaskMerged, a.task.ID, detail))
	})
}

// mergedBefore finds an earlier merge of the approved commit on the target. It
// returns the commit to push: that merge, without what came later, or else base.
func (a *attempt) mergedBefore(ctx context.Context, base git.OID) (git.OID, error) {
	m := a.place.Merge
	if m == nil {
		return base, nil
	}
	if landed, err := a.repo.Contains(ctx, base, m.To); err != nil || !landed {
		return base, err
	}
	if !m.Done {
		if err := a.moveTarget(ctx, mergequeue.Advance.Finish, m.From, base, approval.Grant{}); err != nil {
			return base, err
		}
	}
	tips := []git.OID{a.place.Approved}
	// A remote that has the merge already needs nothing of what has followed it.
	if sent, err := a.repo.Contains(ctx, a.place.Remote, m.To); err != nil {
		return base, err
	} else if !sent {
		tips = append(tips, a.place.Remote)
	}
	lacking, err := a.repo.Commits(ctx, git.Range{Tips: tips, Not: []git.OID{m.To}, Limit: 1})
	if err != nil {
		return base, err
	}
	if err = a.recordMerge(ctx); len(lacking) > 0 {
		return base, err
	}
	return m.To, err
}
