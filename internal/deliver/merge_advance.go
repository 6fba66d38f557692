package deliver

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
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
)

// brings lists the commits that a merge adds to the target, but for a teammate's.
// It refuses those that the user has taken off the target and nobody has looked at since.
func (m *merge) brings(ctx context.Context, base, merged git.OID) ([]git.OID, error) {
	a := m.a
	span := git.Range{Tips: []git.OID{merged}, Not: []git.OID{base, a.Place.Remote}}
	commits, err := a.Repo.Commits(ctx, span)
	if err != nil {
		return nil, err
	}
	brought := git.Names(commits)
	if a.Gated && len(without(brought, a.Gate.Commits)) > 0 {
		a.Withdraw()
		return nil, errors.New("that would bring in commits that the review did not cover")
	}
	if earlier := a.Place.Merge; a.Place.Merged() && slices.Contains(brought, earlier.To) && !a.Row.Reopened() {
		return nil, fmt.Errorf("its merge %s has been taken off %s since; to merge it again, run: belay review retry %d",
			earlier.To.Short(), a.Place.Target, a.Task.ID)
	}
	isOld := func(commit git.OID) bool {
		isIt := func(c donecheck.Commit) bool { return c.SHA == string(commit) }
		return !slices.Contains(a.Place.Made, commit) && !slices.ContainsFunc(a.Result.Report.Commits, isIt)
	}
	if a.Place.Seen == "" && !slices.ContainsFunc(brought, isOld) {
		return brought, nil
	}
	span.Tips = []git.OID{a.Base(), a.Place.Seen}
	lost, err := a.Repo.Commits(ctx, span)
	lost = slices.DeleteFunc(lost, func(c git.Commit) bool { return !slices.Contains(brought, c.OID) })
	if err != nil || len(lost) == 0 {
		return brought, err
	}
	what := fmt.Sprintf("%s that %s has lost, such as %s (%s)", text.Count(len(lost), "commit"), a.Place.Target, lost[0].OID.Short(), lost[0].Subject)
	if !a.Gated && !a.Row.Reopened() {
		return nil, fmt.Errorf("that would bring back %s; to merge all the same, run: belay review retry %d", what, a.Task.ID)
	}
	a.Note("the merge brings back " + what)
	if a.Gated {
		return brought, nil
	}
	// Unreviewed, they are still the user's own, and belay must not push them.
	return without(brought, git.Names(lost)), nil
}

// advance records the intent, then moves the target.
func (m *merge) advance(ctx context.Context, base, merged git.OID, brought []git.OID) error {
	a := m.a
	// The merges that belay made add nothing of their own.
	adds := without(brought, a.Place.Made)
	grant, err := a.Run.Approvals.Authorize(merged, adds, approval.Policy{Gate: a.Settings.Review.Gate(), Origin: approval.ByAgent})
	if err != nil {
		return err
	}
	if !a.Gated {
		// Unreviewed, the user's commits on the task's branch are not belay's to push.
		brought = without(brought, a.Result.Report.Authors().Others)
	}
	intent := &record.Merge{From: base, To: merged, Commits: len(without(adds, othersCommits(a)))}
	if earlier := a.Place.Merge; a.Place.Merged() && !slices.Contains(brought, earlier.To) {
		// What follows a task's merge is the integration of a teammate's commits.
		intent.From = earlier.From
		intent.Commits += earlier.Commits
	}
	a.Place.Merge = intent
	if err := a.Run.Approvals.Append(ctx, approval.Completion(a.Task.ID, m.verdict(), brought)); err != nil {
		return err
	}
	if err := a.Save(ctx); err != nil {
		return err
	}
	crash.At(crash.MergeRecorded)
	move := m.move(base, merged)
	move.Grant = grant
	if err := m.inCheckout(ctx, move.Do); err != nil {
		return err
	}
	crash.At(crash.Merged)
	return m.recordMerge(ctx)
}

func (m *merge) move(from, to git.OID) mergequeue.Advance {
	return mergequeue.Advance{Project: m.a.Run.Checkout, Source: m.a.Repo, Branch: m.a.Place.Target, From: from, To: to}
}

// inCheckout runs change while no other belay changes the project's working tree.
func (m *merge) inCheckout(ctx context.Context, change func(context.Context) (notes []string, err error)) error {
	return m.a.Home.WithTree(ctx, func() error {
		notes, err := change(ctx)
		m.a.Note(notes...)
		if err != nil {
			return errors.Join(err, m.a.Home.MendCheckouts(context.WithoutCancel(ctx), m.a.Settings, m.a.Run.Checkout))
		}
		return nil
	})
}

func (m *merge) recordMerge(ctx context.Context) error {
	a, done := m.a, m.a.Place.Merge
	if done.Done {
		return nil
	}
	done.Done = true
	detail := a.Detail(fmt.Sprintf("merged into %s at %s", a.Place.Target, done.To.Short()))
	detail.Base, detail.Head, detail.Ref = done.From, done.To, git.BranchRef(a.Place.Target)
	return a.Save(ctx, a.Event(journal.TaskMerged, detail))
}

// alreadyLanded is for an approved commit that the target has at base. It returns the commit to push.
func (m *merge) alreadyLanded(ctx context.Context, base git.OID) (git.OID, error) {
	toPush, err := m.mergedBefore(ctx, base)
	if err != nil {
		return "", err
	}
	if err := m.findCaughtUp(ctx); err != nil {
		return "", err
	}
	return toPush, m.a.Apply(task.Land{Commit: m.approved()})
}

// mergedBefore finds an earlier merge of the approved commit on the target.
// It returns that merge, without what came later, or else base.
func (m *merge) mergedBefore(ctx context.Context, base git.OID) (git.OID, error) {
	a, earlier := m.a, m.a.Place.Merge
	if earlier == nil {
		return base, nil
	}
	if landed, err := a.Repo.Contains(ctx, base, earlier.To); err != nil || !landed {
		return base, err
	}
	if !earlier.Done {
		if err := m.inCheckout(ctx, m.move(earlier.From, base).Finish); err != nil {
			return base, err
		}
	}
	tips := []git.OID{m.approved()}
	// A remote that has the merge already needs nothing of what has followed it.
	if sent, err := a.Repo.Contains(ctx, a.Place.Remote, earlier.To); err != nil {
		return base, err
	} else if !sent {
		tips = append(tips, a.Place.Remote)
	}
	lacking, err := a.Repo.Commits(ctx, git.Range{Tips: tips, Not: []git.OID{earlier.To}, Limit: 1})
	if err != nil {
		return base, err
	}
	if len(lacking) > 0 {
		return base, m.recordMerge(ctx)
	}
	return earlier.To, m.recordMerge(ctx)
}

// findCaughtUp notes a task that made none of its branch's commits. It only caught up with the target, and that is no work.
func (m *merge) findCaughtUp(ctx context.Context) error {
	a := m.a
	if a.Place.Merged() || !a.Result.Report.Changed() {
		return nil
	}
	commits, err := a.Repo.Commits(ctx, git.Between(a.Base(), m.approved()))
	_, made := a.Result.Report.Scan()
	if a.Task.Work.Open {
		made = append(made, a.Task.Work.Head)
	}
	m.caughtUp = !slices.ContainsFunc(commits, func(c git.Commit) bool { return slices.Contains(made, c.OID) })
	return err
}
