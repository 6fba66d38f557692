package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/publish"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// protected is how forges and hooks refuse a push to a branch that takes only pull requests.
var protected = text.Pattern(`(?i)protected|pre-receive hook declined|pull request|rule violation`)

// deliveries are the pushes that are to follow the approval. Without the gate, they are belay's own.
func (a *attempt) deliveries() []*gate.Delivery {
	if a.gate.State == nil {
		return a.gate.ownPlan
	}
	return a.gate.Plan
}

func (a *attempt) setDeliveries(plan []*gate.Delivery) {
	if a.gate.State == nil {
		a.gate.ownPlan = plan
	} else {
		a.gate.Plan = plan
	}
}

// authorize asks for a grant for each push that waits, and blocks those that get none. ofTarget
// are the pushes that belay has moved to a merge, which may carry more than the agent chose.
func (a *attempt) authorize(ctx context.Context, ofTarget []*gate.Delivery) (map[*gate.Delivery]approval.Grant, error) {
	grants := map[*gate.Delivery]approval.Grant{}
	for _, d := range a.deliveries() {
		if d.Blocked || d.Status != gate.Held && d.Status != gate.Refused {
			continue
		}
		origin := approval.ByAgent
		if slices.Contains(ofTarget, d) {
			origin = approval.ByBelay
		}
		grant, err := publish.Authorize(ctx, a.approvals, d, approval.Policy{Gate: a.settings.Review.Gate(), Origin: origin})
		if refusal, ok := errors.AsType[*approval.Refusal](err); ok {
			d.Status, d.Blocked = gate.Refused, true
			d.Why = fmt.Sprintf("%v; %s, then run: belay review retry %d", refusal, Remedy(refusal), a.task.ID)
		} else if err != nil {
			return nil, err
		}
		grants[d] = grant
	}
	return grants, nil
}

// Remedy says what a person can do about commits that belay refuses to publish.
func Remedy(refusal *approval.Refusal) string {
	switch {
	case refusal.Cause == approval.Unreviewed:
		return "push that yourself"
	case refusal.Cause == approval.Rejected && refusal.Rejection.Foreign:
		return "have it approved in that project, or take it off the branch"
	}
	return "take it off the branch, or push it yourself"
}

// publish makes the pushes that have waited for the task.
func (a *attempt) publish(ctx context.Context, ofTarget ...*gate.Delivery) error {
	g, plan := &a.gate, a.deliveries()
	if err := a.enter(ctx, task.Publishing, ""); err != nil {
		return err
	}
	if g.State != nil && g.Cleared {
		if ready, err := a.readyToPublish(ctx); err != nil || !ready {
			return err
		}
	}
	grants, err := a.authorize(ctx, ofTarget)
	if err != nil {
		return err
	}
	if err := a.prePush(ctx); err != nil {
		return err
	}
	before, sent := a.shown(), a.place.Sent
	stopped := publish.Deliver(ctx, plan, grants)
	if g.State != nil {
		// What was delivered or dropped no longer waits, for another attempt either.
		g.Held = slices.DeleteFunc(slices.Clone(g.Held), func(push gate.HeldPush) bool {
			return !slices.ContainsFunc(plan, func(d *gate.Delivery) bool {
				return d.Target() == push.Target() && (d.Status == gate.Held || d.Status == gate.Refused)
			})
		})
	}
	a.showPushes()
	var refusals []string
	err = a.Update(ctx, func(tx *store.Tx) error {
		var err error
		for i, push := range a.shown() {
			if push.Status == gate.Refused {
				refusals = append(refusals, fmt.Sprintf("%s: %s", push, push.Reason))
			} else if push.Status == gate.Dropped && plan[i].OID != "" && a.place.ForPullRequest == "" {
				a.note(fmt.Sprintf("the push of %s was not sent: %s", push, push.Reason))
			} else if push.Status == gate.Delivered && before[i].Status != gate.Delivered && !slices.Contains(sent, push.String()) {
				if a.place.Isolation.Merges() {
					a.place.Sent = append(a.place.Sent, push.String())
				}
				detail := a.detail("pushed " + push.String())
				detail.Ref, detail.Head = push.Ref, push.Commit
				err = errors.Join(err, tx.Record(journal.PushDelivered, a.task.ID, detail))
			}
		}
		return errors.Join(err, a.save(tx))
	})
	crash.At(crash.DeliveryRecorded)
	if len(refusals) > 0 {
		a.refused(strings.Join(refusals, ";\n"))
	}
	return errors.Join(stopped, err)
}

func (a *attempt) readyToPublish(ctx context.Context) (bool, error) {
	g := &a.gate
	if g.judged = true; !g.review.Verdict.Approves() {
		a.note("the work is not approved; the gate is advisory, so that holds nothing back")
	}
	if len(g.Tips) == 0 && len(g.Held) > 0 && g.review.Verdict == task.Unavailable {
		a.conclude(task.NotDelivered, "the held pushes were not sent: "+g.review.Summary)
		return false, nil
	}
	return true, barRewritten(ctx, g.State)
}

func (a *attempt) refused(refusals string) {
	why := "the work passed the review gate, but was not delivered:\n" + refusals
	if a.place.Isolation.Merges() {
		why = "the work is merged into " + a.place.Target + ", but was not pushed:\n" + refusals
	}
	switch id := a.task.ID.String(); {
	case protected().MatchString(refusals):
		why += ";\nif the branch is protected, open a pull request with: belay task pr " + id
		if strings.Contains(strings.ToLower(refusals), "protected") {
			a.way = "belay task pr " + id
		}
	case strings.Contains(refusals, "(stale info)"):
		a.way = "belay task reset " + id
		why += ";\nthe remote has moved since the agent saw it; have the agent look again with: " + a.way
	case strings.Contains(refusals, "(non-fast-forward)") || strings.Contains(refusals, "(fetch first)"):
		if !a.place.Isolation.Merges() {
			a.way = "git pull --rebase && belay review retry " + id
		}
		why += ";\nthe remote has moved: run git pull --rebase, then belay review retry " + id + "; or have the agent do it with: belay task reset " + id
	}
	a.conclude(task.NotDelivered, why)
}

func (a *attempt) shown() []gate.Push {
	pushes := []gate.Push{}
	for _, d := range a.deliveries() {
		at := "."
		if a.repo == nil || d.Repo.CommonDir != a.repo.CommonDir {
			at = review.Relative(a.dir, string(d.Repo.Top))
		}
		push := d.Shown(at)
		push.Reason = a.masker.Mask(push.Reason)
		pushes = append(pushes, push)
	}
	return pushes
}

// showPushes copies the plan's fates to the review, which is what people see.
func (a *attempt) showPushes() {
	if a.gate.review != nil && a.gate.State != nil {
		a.gate.review.Pushes = a.shown()
	}
}
