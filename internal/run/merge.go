package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
)

const (
	// maxMergeFixes is how often a merge goes back to the agent. From the second
	// time on the task keeps its turn, so that others cannot get ahead of it forever.
	maxMergeFixes = 3
	// maxRaces is how often a merge starts over because a person moved the target or its remote.
	maxRaces = 5
)

// merging is an attempt's way through the merge queue.
type merging struct {
	// leave is set while the task has its turn.
	leave func()
	fixes int
}

func (m *merging) giveWay() {
	if m.leave != nil {
		m.leave()
		m.leave = nil
	}
}

// deliver sends approved work where it is to go. It returns the prompt for a fix round, or "".
func (a *attempt) deliver(ctx context.Context) (fix string, err error) {
	if !a.place.Isolation.Merges() {
		if a.gate.Gate == nil || !a.gate.Cleared {
			return "", nil
		}
		return "", a.publish(ctx)
	}
	if a.place.Approved == "" {
		a.place.Approved = git.OID(a.result.Report.Head)
		a.place.Checked = a.place.Approved
	}
	if err := a.enter(ctx, task.Queued, ""); err != nil {
		return "", err
	}
	crash.At(crash.MergeQueued)
	if a.merge.leave == nil {
		if a.merge.leave, err = a.queue.Enter(ctx); err != nil {
			return "", err
		}
	}
	a.row.Phase = task.Merging
	a.progress("")
	for range maxRaces {
		if fix, err = a.land(ctx); !errors.Is(err, mergequeue.ErrMoved) {
			break
		}
	}
	if fix == "" || a.merge.fixes < 2 {
		a.merge.giveWay()
	}
	if err != nil && ctx.Err() == nil {
		a.conclude(task.NotDelivered, fmt.Sprintf("the work is on the branch %s, and was not merged into %s: %v", a.place.Branch, a.place.Target, err))
		return "", nil
	}
	return fix, err
}

// land merges the approved commit, then makes the pushes that waited for that.
func (a *attempt) land(ctx context.Context) (fix string, err error) {
	pushes, err := a.basePushes(ctx)
	if err != nil {
		return "", err
	}
	base, sides, err := a.sides(ctx, pushes)
	if err != nil {
		return "", err
	}
	subject := fmt.Sprintf("Merge task %d: %s", a.task.ID, text.Line(a.masker.Mask(a.task.Title), 100))
	merged, made, err := mergequeue.Merge(ctx, a.repo, a.place.Approved, sides, subject)
	if conflict, ok := errors.AsType[*mergequeue.Conflict](err); ok {
		return a.handBackMerge(ctx, work.MergeFailure{Conflict: conflict.Paths, With: conflict.With.Name, Commit: conflict.With.Commit},
			task.NotDelivered, conflict.Error())
	} else if err != nil {
		return "", err
	}
	if merged != base {
		if a.gate.Gate != nil {
			// A conflict-free merge of approved commits counts as approved.
			a.gate.Commits = append(a.gate.Commits, made...)
		}
		if fix, err = a.checkMerged(ctx, merged); err != nil || fix != "" || a.stopped() {
			return fix, err
		}
		if err := a.advance(ctx, base, merged, len(made)); err != nil {
			return "", err
		}
	}
	return "", a.pushBase(ctx, pushes, merged)
}

// checkMerged moves the task's own branch to the merge and runs the check
// there, so that an agent who has to fix it finds it checked out.
func (a *attempt) checkMerged(ctx context.Context, merged git.OID) (fix string, err error) {
	if a.settings.Check == "" || merged == a.place.Checked {
		return "", nil
	}
	before := git.OID(a.result.Report.Head)
	if err := a.repo.FastForward(ctx, a.place.Branch, merged); err != nil {
		return "", fmt.Errorf("the merge could not be checked out to check it: %w", err)
	}
	a.place.Approved = merged
	for i := 0; a.gate.Gate != nil && i < len(a.gate.Tips); i++ {
		if tip := &a.gate.Tips[i]; tip.OID == before && tip.Ref == git.BranchRef(a.result.Report.Branch) {
			tip.OID = merged
		}
	}
	if err := a.Update(ctx, a.save); err != nil {
		return "", err
	}
	if err := a.refresh(ctx, before, merged); err != nil {
		return "", err
	}
	failure, err := a.check(ctx, task.Merging)
	if err != nil || a.stopped() {
		return "", err
	}
	if failure == nil {
		a.place.Checked = merged
		return "", nil
	}
	return a.handBackMerge(ctx, work.MergeFailure{Check: failure, With: a.place.Target}, task.CheckFailed,
		fmt.Sprintf("merged with %s, %s", a.place.Target, failure))
}

// refresh brings a workspace's submodules and dependencies up to a merge.
func (a *attempt) refresh(ctx context.Context, from, to git.OID) error {
	deltas, err := a.repo.Deltas(ctx, from, to)
	if err == nil {
		a.note(mergequeue.Follow(ctx, a.checkout, a.repo, deltas)...)
		err = a.look(ctx)
	}
	if err == nil && a.place.Worktree != "" && workspace.ChangesDependencies(deltas) {
		err = a.setUp(ctx, a.log)
	}
	return err
}

// advance records the intent, then moves the target.
func (a *attempt) advance(ctx context.Context, base, merged git.OID, merges int) error {
	commits, err := a.repo.Commits(ctx, git.Range{Tips: []git.OID{merged}, Not: []git.OID{base, a.place.Remote}})
	if err != nil {
		return err
	}
	brought := git.Names(commits)
	// The target may have been rewound since the review, which left out what it had.
	if a.gate.Gate != nil && slices.ContainsFunc(brought, func(oid git.OID) bool { return !slices.Contains(a.gate.Commits, oid) }) {
		a.gate.Cleared, a.place.Approved = false, ""
		return errors.New("that would bring in commits that the review did not cover")
	}
	if own := len(brought) - merges; own > 0 {
		a.place.Merge = &task.Merge{From: base, To: merged, Commits: own}
	}
	if err := a.Update(ctx, func(tx *store.Tx) error { return errors.Join(a.save(tx), tx.Vouch(brought, a.gate.Gate != nil)) }); err != nil {
		return err
	}
	crash.At(crash.MergeRecorded)
	err = a.WithTree(ctx, func() error {
		notes, err := mergequeue.Advance{Project: a.checkout, Source: a.repo, Branch: a.place.Target, From: base, To: merged}.Do(ctx)
		a.note(notes...)
		return err
	})
	if err != nil {
		return err
	}
	crash.At(crash.Merged)
	detail := a.detail(fmt.Sprintf("merged into %s at %s", a.place.Target, merged.Short()))
	detail.Base, detail.Head, detail.Ref = base, merged, git.BranchRef(a.place.Target)
	return a.Record(ctx, task.TaskMerged, a.task.ID, detail)
}

// handBackMerge voids the approval, since what the agent makes of the merge is checked and reviewed again.
func (a *attempt) handBackMerge(ctx context.Context, failure work.MergeFailure, reason task.Reason, why string) (string, error) {
	if a.merge.fixes == maxMergeFixes || a.row.Reopened {
		a.conclude(reason, fmt.Sprintf("the work is on the branch %s, and was not merged: %s\nhave the agent mend that with: belay task reset %d", a.place.Branch, why, a.task.ID))
		return "", nil
	}
	a.merge.fixes++
	a.place.Approved = ""
	if g := &a.gate; g.Gate != nil {
		g.Cleared, g.hold.Earlier = false, g.Held
		if err := a.mark(ctx); err != nil {
			return "", err
		}
	}
	err := a.Update(ctx, func(tx *store.Tx) error {
		return errors.Join(a.save(tx), tx.Record(task.TaskHandedBack, a.task.ID, a.detail("handed back: "+text.Line(why, 500))))
	})
	if err != nil {
		return "", err
	}
	return failure.Prompt()
}
