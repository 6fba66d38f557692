package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
)

// step is where in the pipeline an attempt starts.
type step int

const (
	atWork step = iota
	atCheck
	atReview
	atOverrule
	atPublish
)

// firstStep spares the agent where its work is finished already: after an
// approval that was not carried out, and for belay review retry and approve.
func (a *attempt) firstStep(ctx context.Context) (step, error) {
	g := &a.gate
	if a.Session != nil && g.State != nil {
		// A person has asked for the session, and what it adds is reviewed with the rest.
		g.Cleared = false
	}
	if !a.row.Reopened && a.place.Approved == "" && (g.State == nil || !g.Cleared) {
		return atWork, nil
	}
	if err := a.look(ctx); err != nil {
		return 0, err
	}
	if g.State == nil {
		return a.firstStepUngated(ctx)
	}
	moved, lost, err := compareTips(ctx, g.Tips)
	// Only another review can lift a bar.
	barred := slices.ContainsFunc(g.Plan, func(d *gate.Delivery) bool { return d.Blocked })
	if g.review != nil && a.row.Reopened {
		g.rounds = g.review.Rounds
	}
	// What only an advisory gate let through is reviewed again once the gate blocks.
	outdated := g.review != nil && !g.review.Verdict.Approves() && a.settings.Review.Gate().Blocks()
	switch {
	case err != nil:
		return 0, err
	case a.Overrule != nil:
		return atOverrule, nil
	case g.Cleared && !outdated && !lost && len(g.Tips) > 0 && (!a.row.Reopened || !barred && !moved):
		return atPublish, nil
	}
	if a.place.Approved = ""; g.Cleared {
		// On record, or a kill from here on would bring the approval back.
		g.Cleared = false
		err = a.Update(ctx, a.save)
	}
	switch {
	case err != nil:
		return 0, err
	case a.row.Reopened && !moved && len(g.Tips) > 0:
		return atReview, nil
	}
	return a.checkOrWork(), nil
}

// firstStepUngated goes on with a merge, if the branch still has the commit that was to be merged.
func (a *attempt) firstStepUngated(ctx context.Context) (step, error) {
	head, approved := git.OID(a.result.Report.Head), a.place.Approved
	stands, err := a.repo.Contains(ctx, head, approved)
	if approved != "" && stands && (head == approved || !a.row.Reopened) {
		return atPublish, err
	}
	a.place.Approved = ""
	return a.checkOrWork(), err
}

func (a *attempt) checkOrWork() step {
	report := a.result.Report
	if a.row.Reopened || report != nil && report.CommitCount > 0 && (!a.spec.Rules.Committed || !report.Outstanding()) {
		return atCheck
	}
	return atWork
}

// look runs the done check in place of a turn.
func (a *attempt) look(ctx context.Context) error {
	opts := a.spec.Rules.Options()
	a.result.Message = cmp.Or(a.result.Message, a.task.Result)
	if a.row.Baseline == nil {
		return nil
	}
	if a.gate.State != nil {
		opts = a.gate.hold.Counting(ctx, opts, a.repo, a.gate.Held)
	}
	reading, err := work.Read(ctx, a.dir, a.row.Baseline, opts)
	if err != nil {
		return err
	}
	a.result.Report, a.result.Carry = reading.Report, a.row.Baseline.Next(int(a.task.ID), reading.Report)
	return nil
}

// reopen takes a task that the gate stopped through it again, without its agent.
func (r *runner) reopen(ctx context.Context, t *record.Task) (*store.Attempt, error) {
	row, err := store.Read(ctx, r.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(t.ID) })
	if err == nil {
		row.Run, row.Phase, row.Reopened = r.outcome.ID, task.Reviewing, true
		row.Ended = time.Time{}
	}
	return row, err
}

// checkReopen explains why a task cannot go through the gate again.
func (r *runner) checkReopen(ctx context.Context, t *record.Task) error {
	switch {
	case t.Reason == task.ReviewBypassed:
		return fault.Refused.Errorf("task %d got past the review gate, and may be unfinished; go on with: belay task reset %[1]d", t.ID)
	case !t.Reason.AtGate() && t.Next() != "":
		return fault.Refused.Errorf("task %d is %s: the review gate is not holding it back; go on with: %s", t.ID, t.Outcome(), t.Next())
	case !t.Reason.AtGate():
		return fault.Refused.Errorf("task %d is %s: the review gate is not holding it back", t.ID, t.Outcome())
	case !t.Reopens():
		return fault.Refused.Errorf("task %d was set aside or its work is gone, with its held pushes dropped; run it again with: belay task reset %[1]d", t.ID)
	}
	if err := (decision.Desk{Home: r.Home}).RefuseHalfAside(ctx, t); err != nil {
		return err
	}
	if r.checkout != nil && t.Work.Commits > 0 {
		if err := r.checkStillThere(ctx, t); err != nil {
			return err
		}
	}
	if r.Overrule == nil {
		return nil
	}
	if t.Reason == task.NotDelivered || len(t.Gate.Tips) == 0 {
		return fault.Refused.Errorf("task %d has no verdict to overrule; go on with: belay review retry %[1]d", t.ID)
	}
	if t.Place.Isolation == task.OwnWorktree && t.Place.Worktree == "" {
		t.Gate.MoveTo(r.checkout)
	}
	moved, _, err := compareTips(ctx, t.Gate.Tips)
	if moved && err == nil {
		err = fault.Refused.Errorf("task %d's commits have changed since its review, and an approval covers exact commits; first run: belay review retry %[1]d", t.ID)
	}
	return err
}

func (r *runner) checkStillThere(ctx context.Context, t *record.Task) error {
	if t.Place.Isolation.Merges() {
		tip, err := r.checkout.Resolve(ctx, string(git.BranchRef(t.Place.Branch)))
		if tip == "" && err == nil {
			err = fault.Refused.Errorf("task %d's branch %s is gone; run it again with: belay task reset %[1]d", t.ID, t.Place.Branch)
		}
		return err
	}
	branch, err := r.checkout.Branch(ctx)
	if err != nil {
		return err
	}
	if tips := t.Gate.Tips; len(tips) > 0 && tips[0].Ref.Under(git.Branches) && tips[0].Ref != git.BranchRef(branch) {
		return fault.Refused.Errorf("task %d was reviewed on another branch; first run: git switch %s", t.ID, tips[0].Ref.Short())
	}
	head, err := r.checkout.Resolve(ctx, "HEAD")
	if err == nil && (head == t.Work.Base || !t.Work.Open) {
		err = fault.Refused.Errorf("task %d's commits are no longer on this branch; run it again with: belay task reset %[1]d", t.ID)
	}
	return err
}

// overrule records a person's approval of what the last review covered.
func (a *attempt) overrule(ctx context.Context) error {
	r := *a.gate.review
	r.Overrule = &gate.Overrule{By: a.Overrule.By, Reason: a.masker.Mask(a.Overrule.Reason), Of: r.Verdict}
	r.Verdict = task.Overruled
	a.note(fmt.Sprintf("%s overruled the review (%s): %s", r.Overrule.By, r.Overrule.Of, r.Overrule.Reason))
	_, err := a.decide(ctx, &r)
	return err
}
