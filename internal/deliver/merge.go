package deliver

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/keeper"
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
	// MaxMergeFixes is how often a merge goes back to the agent. From the second
	// time on the task keeps its turn, so that others cannot get ahead of it forever.
	MaxMergeFixes = 3
	// maxRaces is how often a merge starts over because a person moved the target or its remote.
	maxRaces = 5
)

// merge delivers work that is on a branch of its own. Tasks merge into their target one at a time.
type merge struct {
	publisher
	gate  keeper.Keeper
	check Checker
	queue mergequeue.Queue
	// leaveQueue is set while the task has its turn.
	leaveQueue func()
	// caughtUp says that the task had no commit of its own to merge.
	caughtUp bool
}

func (m *merge) Run(ctx context.Context, _ string) (outcome attempt.Outcome, err error) {
	a := m.a
	if err := m.enterQueue(ctx); err != nil {
		return outcome, err
	}
	for range maxRaces {
		if outcome, err = m.land(ctx); !errors.Is(err, mergequeue.ErrMoved) {
			break
		}
	}
	if outcome.Prompt == "" || a.State().Progress.Rounds[task.Deliver] == 0 {
		m.Release()
	}
	if _, ended := errors.AsType[attempt.End](err); err != nil && !ended && ctx.Err() == nil {
		return outcome, attempt.Stopf(task.NotDelivered, "%s: %v", m.undelivered(), err)
	}
	return outcome, err
}

func (m *merge) enterQueue(ctx context.Context) (err error) {
	if err := m.a.Enter(ctx, task.Queued, ""); err != nil {
		return err
	}
	crash.At(crash.MergeQueued)
	if m.leaveQueue == nil {
		if m.leaveQueue, err = m.queue.Enter(ctx); err != nil {
			return err
		}
	}
	m.a.Row.Phase = task.Merging
	m.a.Show("")
	return nil
}

func (m *merge) Release() {
	if m.leaveQueue != nil {
		m.leaveQueue()
		m.leaveQueue = nil
	}
}

// approved is the commit that is to be merged.
func (m *merge) approved() git.OID { return m.a.State().Progress.Candidate }

// undelivered says how far the work has come.
func (m *merge) undelivered() string {
	place := m.a.Place
	if place.Merged() {
		return fmt.Sprintf("the work is on the branch %s and was merged into %s, but its delivery is unfinished", place.Branch, place.Target)
	}
	return fmt.Sprintf("the work is on the branch %s, and was not merged into %s", place.Branch, place.Target)
}

// land merges the approved commit, then makes the pushes that waited for that.
func (m *merge) land(ctx context.Context) (outcome attempt.Outcome, err error) {
	a := m.a
	m.caughtUp = false
	pushes, err := m.targetPushes(ctx)
	if err != nil {
		return outcome, err
	}
	base, merged, err := m.compute(ctx, pushes)
	if conflict, ok := errors.AsType[*mergequeue.Conflict](err); ok {
		failure := work.MergeFailure{Conflict: conflict.Paths, With: conflict.With.Name, Commit: conflict.With.Commit}
		return m.handBack(ctx, failure, task.NotDelivered, conflict.Error())
	} else if err != nil {
		return outcome, err
	}
	if merged == base {
		merged, err = m.alreadyLanded(ctx, base)
	} else {
		var failure *work.CheckFailure
		if failure, err = m.checkAndAdvance(ctx, base, merged); failure != nil {
			why := fmt.Sprintf("merged with %s, %s", a.Place.Target, failure)
			return m.handBack(ctx, work.MergeFailure{Check: failure, With: a.Place.Target}, task.CheckFailed, why)
		}
	}
	if err != nil {
		return outcome, err
	}
	if err := m.pushTarget(ctx, pushes, merged); err != nil {
		return outcome, err
	}
	return attempt.Passed(task.Deliver, m.approved()), nil
}

// compute returns the target's tip, and a commit that has both that and the approved one. It changes no ref and no file.
func (m *merge) compute(ctx context.Context, pushes []*gate.Delivery) (base, merged git.OID, err error) {
	a := m.a
	base, sides, err := m.sides(ctx, pushes)
	if err != nil {
		return "", "", err
	}
	tip := m.approved()
	if tip == a.Base() {
		// The task made no commit, and what it began from may have been dropped since.
		tip = base
	}
	subject := fmt.Sprintf("Merge task %d: %s", a.Task.ID, text.Line(a.Masker.Mask(a.Task.Title), 100))
	merged, made, err := mergequeue.Merge(ctx, a.Repo, tip, sides, subject, a.Run.GitConfig.Bool("commit.gpgsign", false))
	// A conflict-free merge of approved commits counts as approved.
	a.Place.Made = append(a.Place.Made, made...)
	a.Gate.Commits = append(a.Gate.Commits, made...)
	return base, merged, err
}

// handBack sends a merge that failed to the agent. What that makes of it is checked and reviewed again.
func (m *merge) handBack(ctx context.Context, failure work.MergeFailure, reason task.Reason, why string) (attempt.Outcome, error) {
	a := m.a
	a.Helped(record.MergeFix)
	if !a.State().MayRevise(task.Deliver) {
		end := attempt.Stopf(reason, "%s: %s;\nhave the agent mend that with: belay task reset %d", m.undelivered(), why, a.Task.ID)
		end.Remedy = task.ResetTask
		return attempt.Outcome{}, end
	}
	if err := m.gate.Rearm(ctx); err != nil {
		return attempt.Outcome{}, err
	}
	prompt, err := failure.Prompt()
	return attempt.Outcome{
		Event: task.Revise{}, Prompt: prompt,
		Record: store.Steps(a.WriteOrigin, a.Event(journal.TaskHandedBack, a.Detail("handed back: "+text.Line(why, 500)))),
		Then:   func() { crash.At(crash.MergeHandedBack) },
	}, err
}

func (m *merge) Changed() bool { return m.a.Result.Report.Changed() && !m.caughtUp }

// Conclude counts the commits that the task has merged or that its target still lacks.
func (m *merge) Conclude(ctx context.Context, end attempt.End) (*Commits, error) {
	a, report := m.a, m.a.Result.Report
	if report == nil {
		return nil, nil
	}
	var own []git.OID
	switch {
	case end.Reason == "" && a.Place.Merge != nil:
	case end.Reason != "" && len(report.Commits) > 0:
		target, err := a.Target(ctx)
		if err != nil {
			a.Notef("the task's commits could not be listed: %v", err)
		}
		own = ownCommits(ctx, a, a.Head(), cmp.Or(target, a.Base()))
	default:
		own = ownCommits(ctx, a, a.Head(), "")
	}
	if len(own) == 0 && a.Place.Merge != nil {
		return &Commits{Head: a.Head(), Count: a.Place.Merge.Commits}, nil
	}
	return &Commits{Head: a.Head(), Count: len(own)}, nil
}
