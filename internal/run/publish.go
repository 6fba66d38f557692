package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate/publish"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// publish carries out the plan that a stored verdict has cleared.
func (a *attempt) publish(ctx context.Context) error {
	g := &a.gate
	g.judged = true
	if err := a.enter(ctx, task.Publishing, ""); err != nil {
		return err
	}
	if !g.review.Verdict.Approves() {
		a.note("the work is not approved; the gate is advisory, so that holds nothing back")
	}
	if len(g.Tips) == 0 && len(g.Held) > 0 && g.review.Verdict == task.Unavailable {
		a.conclude(task.NotDelivered, "the held pushes were not sent: "+g.review.Summary)
		return nil
	}
	if err := barRewritten(ctx, g.Gate); err != nil {
		return err
	}
	before := g.review.Pushes
	stopped := publish.Deliver(ctx, g.Plan)
	// What was delivered or dropped no longer waits, for another attempt either.
	g.Held = slices.DeleteFunc(slices.Clone(g.Held), func(push task.HeldPush) bool {
		return !slices.ContainsFunc(g.Plan, func(d *task.Delivery) bool {
			return d.Target() == push.Target() && (d.Fate == task.Held || d.Fate == task.Refused)
		})
	})
	a.showPushes()
	var refusals []string
	err := a.Update(ctx, func(tx *store.Tx) error {
		err := a.saveGate(tx)
		for i, push := range g.review.Pushes {
			if push.Fate == task.Refused {
				refusals = append(refusals, fmt.Sprintf("%s: %s", push, push.Reason))
			} else if push.Fate == task.Delivered && before[i].Fate != task.Delivered {
				detail := a.detail("pushed " + push.String())
				detail.Ref, detail.Head = push.Ref, push.Commit
				err = errors.Join(err, tx.Record(task.PushDelivered, a.task.ID, detail))
			}
		}
		return err
	})
	crash.At(crash.DeliveryRecorded)
	if len(refusals) > 0 {
		a.conclude(task.NotDelivered, "the work passed the review gate, but was not delivered:\n"+strings.Join(refusals, "\n"))
	}
	return errors.Join(stopped, err)
}

// showPushes copies the plan's fates to the review, which is what people see.
func (a *attempt) showPushes() {
	pushes := []task.Push{}
	for _, d := range a.gate.Plan {
		push := d.Shown(review.Relative(a.Dir.Root, string(d.Repo.Top)))
		push.Reason = a.masker.Mask(push.Reason)
		pushes = append(pushes, push)
	}
	a.gate.review.Pushes = pushes
}
