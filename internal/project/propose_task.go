package project

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// ProposeTask opens a pull request for one task. One that was approved and not delivered is done with that.
func (p *Project) ProposeTask(ctx context.Context, id task.ID) (opened forge.Opened, err error) {
	settings, err := p.settle(ctx)
	if err != nil {
		return opened, err
	}
	t, err := p.Task(ctx, id)
	if err != nil {
		return opened, err
	}
	repo, err := p.checkout(ctx)
	if err != nil {
		return opened, err
	}
	pr := proposal{
		head: cmp.Or(t.Place.Approved, t.Work.Head), title: t.Title, tasks: []*record.Task{t},
		branch: cmp.Or(t.Place.Branch, t.Branch(p.home.Dir.Feature())), base: cmp.Or(t.Place.Home(), t.Work.Branch),
	}
	switch undelivered := t.Reason == task.NotDelivered && t.Reopens() && (t.Gate == nil || t.Gate.Cleared); {
	case t.Status != task.Done && !undelivered:
		return opened, fault.Refused.Errorf("task %d is %s; only work that is done, or approved and not delivered, is proposed", id, t.Outcome())
	case t.Work.Commits == 0 || pr.base == "":
		return opened, fault.Refused.Errorf("task %d has no commits on a branch to propose", id)
	}
	if t.Gate == nil && t.Place.Approved != "" {
		if err := p.recordUnmerged(ctx, repo, t); err != nil {
			return opened, err
		}
	}
	proposed := *t
	proposed.Status, proposed.Reason, pr.tasks[0] = task.Done, "", &proposed
	if opened, err = p.propose(ctx, repo, settings, pr); err != nil {
		return opened, err
	}
	return opened, p.home.Update(ctx, func(tx *store.Tx) error { return p.recordProposed(tx, id, opened) })
}

// recordUnmerged puts the commits of a task that could not be merged on record as its finished work.
func (p *Project) recordUnmerged(ctx context.Context, repo *git.Repo, t *record.Task) error {
	target, err := repo.Resolve(ctx, string(git.BranchRef(t.Place.Target)))
	if err != nil {
		return err
	}
	commits, err := repo.Commits(ctx, git.Range{Tips: []git.OID{t.Place.Approved}, Not: []git.OID{target, t.Work.Base}})
	if err != nil {
		return err
	}
	// The user may have committed on the task's branch too.
	own := slices.DeleteFunc(git.Names(commits), func(commit git.OID) bool { return !t.Work.Owns(commit) && !slices.Contains(t.Place.Made, commit) })
	ledger, err := p.home.Approvals(ctx, repo)
	if err != nil {
		return err
	}
	return ledger.Append(ctx, approval.Completion(t.ID, nil, own))
}

func (p *Project) recordProposed(tx *store.Tx, id task.ID, opened forge.Opened) error {
	var finishes bool
	t, err := tx.ChangeTask(id, func(t *record.Task) error {
		t.Note("proposed in " + opened.URL)
		if finishes = t.Reason == task.NotDelivered; !finishes {
			return nil
		}
		t.LeaveGate("the task went out as a pull request")
		t.Diagnosis = ""
		return t.Move(task.Done, "")
	})
	if err != nil || !finishes {
		return err
	}
	return cmp.Or(tx.EndPause(id), tx.Record(journal.TaskDone, id, journal.Detail{Message: "done, as a pull request", Base: t.Work.Base, Head: t.Work.Head}), p.home.WriteCarry(t))
}
