package pr

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Task opens a pull request for one task. A task that was approved and not delivered then counts as done.
func (h Handler) Task(ctx context.Context, id task.ID) (opened forge.Opened, err error) {
	settings, err := h.BeginChange(ctx)
	if err != nil {
		return opened, err
	}
	t, err := h.Home.Task(ctx, id)
	if err != nil {
		return opened, err
	}
	repo, err := h.Home.Dir.Checkout(ctx)
	if err != nil {
		return opened, err
	}
	pr := offer{
		head: t.Work.Head, title: t.Title,
		branch: cmp.Or(t.Place.Branch, t.Branch(h.Home.Dir.Feature())), base: cmp.Or(t.Place.Home(), t.Work.Branch),
	}
	checked, undelivered := t.Proposal()
	if t.Approved() {
		pr.head = cmp.Or(checked, pr.head)
	}
	if p := t.Proposed; p != nil && t.Status == task.Done && t.Place.Target == p.Branch && (t.Earlier != nil || p.Issue != 0) {
		return h.proposeAgain(ctx, repo, settings, p)
	}
	switch {
	case t.Status != task.Done && (!undelivered || !t.Reopens()):
		return opened, fault.Refused.Errorf("task %d is %s; only work that is done, or approved and not delivered, is proposed", id, t.Outcome())
	case t.Work.Commits == 0 || pr.base == "":
		return opened, fault.Refused.Errorf("task %d has no commits on a branch to propose", id)
	}
	if t.Gate == nil && t.Approved() && t.Place.Isolation.Merges() {
		if err := h.recordUnmerged(ctx, repo, t, pr.head); err != nil {
			return opened, err
		}
	}
	proposed := *t
	proposed.State = task.State{Status: task.Done} // The pull request describes the task as it is about to be.
	pr.tasks = []*record.Task{&proposed}
	if opened, err = h.propose(ctx, repo, settings, pr); err != nil {
		return opened, err
	}
	return opened, h.Home.Update(ctx, func(tx *store.Tx) error { return h.recordProposed(tx, id, opened) })
}

// proposeAgain proposes a branch that tasks have been merged into since, or for.
func (h Handler) proposeAgain(ctx context.Context, repo *git.Repo, settings *config.Config, p *record.Proposed) (opened forge.Opened, err error) {
	tasks, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]*record.Task, error) { return tx.ProposedOn(p.Branch) })
	if err != nil {
		return opened, err
	}
	pr, err := offerOf(ctx, repo, p, tasks)
	if err != nil {
		return opened, err
	}
	return h.propose(ctx, repo, settings, pr)
}

// recordUnmerged puts the commits of a task that could not be merged on record as its finished work.
func (h Handler) recordUnmerged(ctx context.Context, repo *git.Repo, t *record.Task, head git.OID) error {
	target, err := repo.Resolve(ctx, string(git.BranchRef(t.Place.Target)))
	if err != nil {
		return err
	}
	commits, err := repo.Commits(ctx, git.Range{Tips: []git.OID{head}, Not: []git.OID{target, t.Work.Base}})
	if err != nil {
		return err
	}
	// The user may have committed on the task's branch too.
	own := slices.DeleteFunc(git.Names(commits), func(commit git.OID) bool { return !t.Work.Owns(commit) && !slices.Contains(t.Place.Made, commit) })
	ledger, err := h.Home.Approvals(ctx, repo)
	if err != nil {
		return err
	}
	return ledger.Append(ctx, approval.Completion(t.ID, nil, own))
}

func (h Handler) recordProposed(tx *store.Tx, id task.ID, opened forge.Opened) error {
	t, err := tx.ChangeTask(id, func(t *record.Task) { t.Note("proposed in " + opened.URL) })
	if err != nil || t.Reason != task.NotDelivered {
		return err
	}
	t, err = tx.ChangeTask(id, func(t *record.Task) {
		t.LeaveGate("the task went out as a pull request")
		t.Diagnosis = ""
	}, task.Propose{})
	if err != nil {
		return err
	}
	if err := tx.ChangeProposed(t.ProposedOn, func(p *record.Proposed) { p.Sent[id] = len(t.Results) }); err != nil {
		return err
	}
	if err := tx.EndPause(id); err != nil {
		return err
	}
	if err := tx.Record(journal.TaskDone, id, journal.Detail{Message: "done, as a pull request", Base: t.Work.Base, Head: t.Work.Head}); err != nil {
		return err
	}
	return h.Home.WriteCarry(t)
}
