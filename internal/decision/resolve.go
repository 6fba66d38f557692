package decision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Resolve answers a decision, once. Order: save the tree, change it, record
// the answer. Killed in between, the decision is still open and answering it
// again finishes the job.
func (d Handler) Resolve(ctx context.Context, id task.DecisionID, answer task.Answer) (Done, error) {
	// Even an answer that changes no file takes the lock, or it could be recorded
	// while another caller is carrying out the opposite.
	return d.locked(ctx, func() (Done, error) { return d.resolve(ctx, id, answer) })
}

func (d Handler) resolve(ctx context.Context, id task.DecisionID, answer task.Answer) (Done, error) {
	q, err := Find(ctx, d.Home, id)
	switch {
	case err != nil:
		return Done{}, err
	case q.Answer != "":
		return Done{}, fault.Refused.Errorf("decision %d is already answered (%s); find its work with: belay salvage list", id, q.Answer)
	case q.Kind == task.Destroyed:
		return d.resolveDestroyed(ctx, q, answer)
	case q.Kind == task.LostEdits && answer == task.StartOver:
		return Done{}, fault.Usage.Errorf("decision %d is about your own edits; answer recover to put them back, or discard", id)
	case q.Kind == task.LostEdits && answer == task.Discard:
		return d.answer(ctx, q, answer, Done{Message: "the edits were not put back", Saved: q.Ref}, nil)
	case q.Kind == task.LeftWork:
		t, err := d.Home.Task(ctx, q.TaskID)
		if err != nil {
			return Done{}, err
		}
		if err := d.RefuseHalfAside(ctx, t); err != nil {
			return Done{}, err
		}
		if worktreeGone(t, q) {
			return d.answerWithoutWorktree(ctx, q, answer)
		} else if answer == task.Recover {
			return d.keep(ctx, q)
		}
	}
	if err := d.refuseBusy(ctx, q.Repo); err != nil {
		return Done{}, err
	}
	if q.Kind == task.LostEdits {
		return d.putBack(ctx, q)
	}
	return d.clear(ctx, q, answer)
}

func (d Handler) keep(ctx context.Context, q *record.Decision) (Done, error) {
	if err := d.refuseHalfCleared(ctx, q); err != nil {
		return Done{}, err
	}
	done := Done{Message: "the work stays, and the next attempt will finish it", Saved: q.Ref, Next: task.Run.With()}
	return d.answer(ctx, q, task.Recover, done, func(t *record.Task) { t.Work.Unattributed = nil })
}

func (d Handler) answerWithoutWorktree(ctx context.Context, q *record.Decision, answer task.Answer) (Done, error) {
	done := Done{Saved: q.Ref}
	done.Message = fmt.Sprintf("task %d's worktree is gone, and its uncommitted changes are only on the recovery ref", q.TaskID)
	if answer != task.Discard {
		done.Message += ", of which the next attempt is told"
		done.Next = task.Run.With()
	}
	return d.answer(ctx, q, answer, done, forgetUncommitted)
}

// forgetUncommitted records that a task has no uncommitted changes any more. Its commits still count as open work.
func forgetUncommitted(t *record.Task) {
	t.Work.ClearLeft()
	t.Work.Unattributed, t.Work.Carry = nil, nil
	t.Work.Open = t.Work.Commits > 0
}

// answer records an answer, and applies change, if given, to the decision's task.
// A failed task is requeued, unless its left work is discarded.
func (d Handler) answer(ctx context.Context, q *record.Decision, answer task.Answer, done Done, change func(*record.Task)) (Done, error) {
	return done, d.Home.Update(ctx, func(tx *store.Tx) error {
		if err := tx.Answer(q, answer, done.Message); err != nil || change == nil {
			return err
		}
		t, err := tx.ChangeTask(q.TaskID, change)
		if err == nil && q.Kind == task.LeftWork {
			err = requeue(tx, t, answer)
		}
		if err != nil {
			return err
		}
		return d.Home.WriteCarry(t)
	})
}

func requeue(tx *store.Tx, t *record.Task, answer task.Answer) error {
	if t.Status == task.Failed && answer != task.Discard {
		if _, err := tx.Apply(t.ID, task.Reset{}); err != nil {
			return err
		}
	}
	return tx.EndPause(t.ID)
}

// prepareClear plans to clear a decision's paths, or refuses.
func prepareClear(ctx context.Context, t *record.Task, q *record.Decision) (now *scan.State, paths []text.Raw, plan salvage.Plan, err error) {
	if now, err = scan.Read(ctx, q.Repo, t.Work.Carry.Rules()); err != nil {
		return nil, nil, plan, err
	}
	// What has been committed or reverted since is no longer the decision's.
	paths = slices.DeleteFunc(slices.Clone(q.Paths), func(path text.Raw) bool {
		_, dirty := now.Find(path)
		return !dirty && t.Work.Origins[path] == ""
	})
	if plan, err = clearing(ctx, q.Repo, t, now.Head, paths); err == nil {
		err = refuseClashes(ctx, plan, now, q)
	}
	return now, paths, plan, err
}

func (d Handler) clear(ctx context.Context, q *record.Decision, answer task.Answer) (Done, error) {
	t, err := d.Home.Task(ctx, q.TaskID)
	if err != nil {
		return Done{}, err
	}
	now, paths, plan, err := prepareClear(ctx, t, q)
	if err != nil {
		return Done{}, err
	}
	ending := q.Operation != "" && now.Operation == q.Operation
	if ending {
		saved, err := salvage.Read(ctx, q.Repo, q.Commit)
		if err != nil {
			return Done{}, err
		}
		if own, err := ownsOperation(ctx, now, t.Work, saved); err != nil || !own {
			return Done{}, cmp.Or(err, othersOperation(now, t))
		}
	}
	last := salvage.Snapshot{Repo: q.Repo, Commit: q.Commit, Ref: q.Ref, Digest: q.Digest}
	c, err := d.open(ctx, t.ID, now, last, whyClear(t.ID), plan.Paths())
	if err != nil {
		return Done{}, err
	}
	if ending {
		if now, err = abortOperation(ctx, c, now, paths); err == nil {
			plan, err = clearing(ctx, q.Repo, t, now.Head, paths)
		}
	}
	if err == nil {
		err = c.applySparing(ctx, now, plan)
	}
	if err != nil {
		return Done{}, interrupted(err, c)
	}
	crash.At(crash.TreeChanged)
	done := c.done(fmt.Sprintf("task %d's uncommitted changes were cleared", t.ID))
	if len(t.Work.Carry.Commits()) > 0 {
		done.Message += "; its stashes and its commits on other branches stay"
	}
	done.Saved = cmp.Or(done.Saved, q.Ref)
	if answer == task.StartOver {
		done.Next = task.Run.With()
	}
	return d.answer(ctx, q, answer, done, func(t *record.Task) {
		forgetUncommitted(t)
		// What was put back is the user's again, who may go on editing it.
		maps.DeleteFunc(t.Work.Origins, func(path text.Raw, _ git.OID) bool { return plan.Steps[path] != nil })
		if t.Work.Open {
			t.Work.Carry = (&donecheck.Baseline{Top: string(q.Repo.Top), Head: string(t.Work.Base)}).Next(int(t.ID), nil)
		}
	})
}

func (d Handler) putBack(ctx context.Context, q *record.Decision) (Done, error) {
	start, err := salvage.Read(ctx, q.Repo, q.Commit)
	if err != nil {
		return Done{}, err
	}
	now, err := scan.Read(ctx, q.Repo, nil)
	if err != nil {
		return Done{}, err
	}
	plan, err := salvage.NewPlan(ctx, q.Repo, now.Head)
	if err != nil {
		return Done{}, err
	}
	for _, path := range q.Paths {
		item, _ := start.Find(path)
		if item, err = salvage.Rebased(ctx, q.Repo, item, plan.Holds(path)); err != nil {
			return Done{}, err
		}
		plan.Put(item)
	}
	if err := refuseClashes(ctx, plan, now, q); err != nil {
		return Done{}, err
	}
	c, err := d.open(ctx, q.TaskID, now, salvage.Snapshot{}, purpose{text: "putting your edits back"}, plan.Paths())
	if err != nil {
		return Done{}, err
	}
	if err := c.Apply(ctx, plan); err != nil {
		return Done{}, interrupted(err, c)
	}
	crash.At(crash.TreeChanged)
	var disown func(*record.Task)
	if _, err := d.Home.Task(ctx, q.TaskID); fault.KindOf(err) != fault.NotFound {
		// The paths are the user's again.
		disown = func(t *record.Task) {
			if carry := t.Work.Carry; carry != nil {
				carry.Paths = slices.DeleteFunc(carry.Paths, func(path string) bool { _, put := plan.Steps[text.Raw(path)]; return put })
			}
		}
	}
	return d.answer(ctx, q, task.Recover, c.done("your edits are back: "+text.Names(q.Paths)), disown)
}

func refuseClashes(ctx context.Context, plan salvage.Plan, now *scan.State, q *record.Decision) error {
	clashes, err := editsInTheWay(ctx, plan, now, q.Known)
	if err == nil && len(clashes) > 0 {
		return fault.Refused.Errorf("nothing was changed: %s changed since decision %d opened; commit or move that edit and answer again, "+
			"or get the saved work with: belay salvage restore %s --branch NAME", text.Names(clashes), q.ID, q.Ref)
	}
	return err
}

func interrupted(err error, c change) error {
	if c.Saved.Ref == "" {
		return err
	}
	return errors.Join(err, fmt.Errorf("the tree as it was is saved at %s; the command can be repeated", c.Saved.Ref))
}
