package run

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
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
	// nothing says that the task had no commit of its own to merge.
	nothing bool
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
		if a.gate.State == nil || !a.gate.Cleared {
			return "", nil
		}
		return "", a.publish(ctx)
	}
	if a.place.Approved == "" {
		a.place.Approved = git.OID(a.result.Report.Head)
	}
	if err := a.planSandboxPushes(ctx); err != nil {
		return "", err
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
		a.conclude(task.NotDelivered, fmt.Sprintf("%s: %v", a.undelivered(), err))
		return "", nil
	}
	return fix, err
}

// undelivered says how far the work has come.
func (a *attempt) undelivered() string {
	if m := a.place.Merge; m != nil && m.Done {
		return fmt.Sprintf("the work is on the branch %s and was merged into %s, but its delivery is unfinished", a.place.Branch, a.place.Target)
	}
	return fmt.Sprintf("the work is on the branch %s, and was not merged into %s", a.place.Branch, a.place.Target)
}

// land merges the approved commit, then makes the pushes that waited for that.
func (a *attempt) land(ctx context.Context) (fix string, err error) {
	a.merge.nothing = false
	pushes, err := a.basePushes(ctx)
	if err != nil {
		return "", err
	}
	base, sides, err := a.sides(ctx, pushes)
	if err != nil {
		return "", err
	}
	subject := fmt.Sprintf("Merge task %d: %s", a.task.ID, text.Line(a.masker.Mask(a.task.Title), 100))
	tip := a.place.Approved
	if tip == git.OID(a.row.Baseline.Head) {
		// The task made no commit, and what it began from may have been dropped since.
		tip = base
	}
	merged, made, err := mergequeue.Merge(ctx, a.repo, tip, sides, subject, a.gitConfig.Bool("commit.gpgsign", false))
	if conflict, ok := errors.AsType[*mergequeue.Conflict](err); ok {
		return a.handBackMerge(ctx, work.MergeFailure{Conflict: conflict.Paths, With: conflict.With.Name, Commit: conflict.With.Commit},
			task.NotDelivered, conflict.Error())
	} else if err != nil {
		return "", err
	}
	if merged == base {
		if merged, err = a.mergedBefore(ctx, base); err == nil {
			err = a.findCaughtUp(ctx, a.place.Approved)
		}
		if err != nil {
			return "", err
		}
		return "", a.pushBase(ctx, pushes, merged)
	}
	if a.place.Made = append(a.place.Made, made...); a.gate.State != nil {
		// A conflict-free merge of approved commits counts as approved.
		a.gate.Commits = append(a.gate.Commits, made...)
	}
	brought, err := a.brings(ctx, base, merged)
	if err != nil {
		return "", err
	}
	a.place.Seen = base
	if fix, err = a.checkMerged(ctx, merged); err != nil || fix != "" || a.stopped() {
		return fix, err
	}
	if err := a.advance(ctx, base, merged, brought); err != nil {
		return "", err
	}
	return "", a.pushBase(ctx, pushes, merged)
}

// handBackMerge voids the approval, since what the agent makes of the merge is checked and reviewed again.
func (a *attempt) handBackMerge(ctx context.Context, failure work.MergeFailure, reason task.Reason, why string) (string, error) {
	a.helped(record.MergeFix, true)
	if a.merge.fixes == maxMergeFixes || a.row.Reopened {
		a.way = "belay task reset " + a.task.ID.String()
		a.conclude(reason, fmt.Sprintf("%s: %s;\nhave the agent mend that with: %s", a.undelivered(), why, a.way))
		return "", nil
	}
	a.merge.fixes++
	a.place.Approved = ""
	if g := &a.gate; g.State != nil {
		g.Cleared, g.hold.Earlier = false, g.Held
		if err := a.mark(ctx, nil); err != nil {
			return "", err
		}
	}
	err := a.Update(ctx, func(tx *store.Tx) error {
		return errors.Join(a.save(tx), tx.SetProvenance(a.task.ID, a.origin), tx.Record(journal.TaskHandedBack, a.task.ID, a.detail("handed back: "+text.Line(why, 500))))
	})
	if err != nil {
		return "", err
	}
	crash.At(crash.MergeHandedBack)
	return failure.Prompt()
}
