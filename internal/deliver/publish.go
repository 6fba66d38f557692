package deliver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/publish"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/workspace"
)

// publisher sends the pushes in an attempt's Gate.Plan.
type publisher struct {
	a  *attempt.Attempt
	ws workspace.Workspace
}

// verdict is the review that lets the attempt's work through, or nil if it has had none.
func (p publisher) verdict() *gate.Review {
	if !p.a.Gated {
		return nil
	}
	return p.a.Review
}

// publish makes the pushes that have waited, and describes those that were refused.
// ofTarget are the ones that belay has moved to a merge, which may carry more than the agent chose.
func (p publisher) publish(ctx context.Context, ofTarget []*gate.Delivery) (refusals string, err error) {
	if err := p.a.Enter(ctx, task.Publishing, ""); err != nil {
		return "", err
	}
	return p.send(ctx, ofTarget)
}

// Pushes sends the attempt's plan while its session goes on. What becomes of each push is in the plan.
func Pushes(ctx context.Context, a *attempt.Attempt, ws workspace.Workspace) error {
	_, err := publisher{a: a, ws: ws}.send(ctx, nil)
	return err
}

func (p publisher) send(ctx context.Context, ofTarget []*gate.Delivery) (refusals string, err error) {
	a := p.a
	before, first := a.ShownPushes(), true
	stopped := publish.Deliver(ctx, a.Gate.Plan, func() (publish.Grants, error) {
		if err := p.checkVerdict(ctx); err != nil {
			return nil, err
		}
		if !first {
			if err := p.blockTakenBack(ctx, ofTarget); err != nil {
				return nil, err
			}
		}
		first = false
		return p.authorize(ctx, ofTarget)
	})
	// What was delivered or dropped no longer waits, for another attempt either.
	a.Gate.Held = slices.DeleteFunc(slices.Clone(a.Gate.Held), func(push gate.HeldPush) bool {
		return !slices.ContainsFunc(a.Gate.Plan, func(d *gate.Delivery) bool {
			return d.Target() == push.Target() && (d.Status == gate.Held || d.Status == gate.Refused)
		})
	})
	refusals, err = p.record(ctx, before)
	crash.At(crash.DeliveryRecorded)
	return refusals, errors.Join(stopped, err)
}

// checkVerdict holds the plan against the review once more, just before it is carried out.
func (p publisher) checkVerdict(ctx context.Context) error {
	a, r := p.a, p.verdict()
	if r == nil {
		return nil
	}
	a.Judged = true
	if !r.Verdict.Approves() && r.Mode == task.Advisory {
		a.Note("the work is not approved; the gate is advisory, so that holds nothing back")
	}
	if len(a.Gate.Tips) == 0 && len(a.Gate.Held) > 0 && r.Verdict == task.Unavailable {
		return attempt.Stopf(task.NotDelivered, "the held pushes were not sent: %s", r.Summary)
	}
	return a.Gate.BlockRewritten(ctx)
}

// blockTakenBack keeps back the push of a merge that the user has taken off the target while the remote was down.
func (p publisher) blockTakenBack(ctx context.Context, ofTarget []*gate.Delivery) error {
	for _, d := range ofTarget {
		target, err := p.a.Target(ctx)
		if err != nil {
			return err
		}
		if stands, err := d.Repo.Contains(ctx, target, d.OID); err != nil {
			return err
		} else if !stands && d.Waits() {
			d.Block("the merge has been taken off " + p.a.Place.Target + " meanwhile")
		}
	}
	return nil
}

// authorize asks for a grant for each push that waits, and blocks those that the ledger or the pre-push hook refuses.
func (p publisher) authorize(ctx context.Context, ofTarget []*gate.Delivery) (publish.Grants, error) {
	a, grants := p.a, publish.Grants{}
	for _, d := range a.Gate.Plan {
		if !d.Waits() {
			continue
		}
		policy := approval.Policy{Gate: a.Settings.Review.Gate(), Origin: approval.ByAgent}
		if slices.Contains(ofTarget, d) {
			policy.Origin = approval.ByBelay
		}
		grant, err := publish.Authorize(ctx, a.Run.Approvals, d, policy)
		if refusal, ok := errors.AsType[*approval.Refusal](err); ok {
			d.Block(fmt.Sprintf("%v; %s, then run: belay review retry %d", refusal, refusal.Advice(), a.Task.ID))
			continue
		} else if err != nil {
			return nil, err
		}
		if unlisted, err := p.unlisted(ctx, d); err != nil {
			return nil, err
		} else if len(unlisted) > 0 {
			d.Block(fmt.Sprintf("that would publish or drop %s which the approval did not list (%s); if that is right, go on with: belay review retry %d",
				text.Count(len(unlisted), "commit"), unlisted[0].Short(), a.Task.ID))
			continue
		}
		if err := p.ws.PrePush(ctx, d); err != nil {
			return nil, err
		}
		grants[d] = grant
	}
	return grants, nil
}

// unlisted returns the commits that a push would add or drop beyond those that a person has approved from a list.
func (p publisher) unlisted(ctx context.Context, d *gate.Delivery) ([]git.OID, error) {
	if p.a.Run.Listed == nil {
		return nil, nil
	}
	adds, err := publish.Adds(ctx, d)
	if err != nil {
		return nil, err
	}
	unlisted := without(slices.Concat(adds, git.Names(d.Drops)), slices.Concat(p.a.Run.Listed, p.a.Place.Made))
	if len(unlisted) == 0 || d.Tracking == "" {
		return unlisted, nil
	}
	// A stored plan still counts what a person has pushed since.
	there, err := d.Repo.Resolve(ctx, string(d.Tracking))
	if err == nil && there == d.Commit && d.Adds == nil {
		return nil, nil
	}
	return unlisted, err
}

// record stores what became of each push, and describes those that were refused.
func (p publisher) record(ctx context.Context, before []gate.Push) (refusals string, err error) {
	a, after := p.a, p.a.ShownPushes()
	// With nothing left to send, those that a session has had sent stay on its review.
	if r := p.verdict(); r != nil && len(after) > 0 {
		r.Pushes = after
	}
	var refused []string
	var events []func(*store.Tx) error
	onRecord := a.Place.Sent
	for i, push := range after {
		switch {
		case push.Status == gate.Refused:
			refused = append(refused, fmt.Sprintf("%s: %s", push, push.Reason))
		case push.Status == gate.Dropped && a.Gate.Plan[i].OID != "" && a.Place.ForPullRequest == "":
			a.Notef("the push of %s was not sent: %s", push, push.Reason)
		case push.Status == gate.Delivered && before[i].Status != gate.Delivered && !slices.Contains(onRecord, push.String()):
			a.Place.Sent = append(a.Place.Sent, push.String())
			detail := a.Detail("pushed " + push.String())
			detail.Ref, detail.Head = push.Ref, push.Commit
			events = append(events, a.Event(journal.PushDelivered, detail))
		}
	}
	return strings.Join(refused, ";\n"), a.Save(ctx, events...)
}

// protected is how forges and hooks refuse a push to a branch that takes only pull requests.
var protected = text.Pattern(`(?i)protected|pre-receive hook declined|pull request|rule violation`)

// refused is the end of an attempt whose pushes were refused. A remote says why only in words, so the remedy goes by those.
// ifMoved is the remedy for a remote that has gained commits.
func (p publisher) refused(outcome, refusals string, ifMoved task.Action) attempt.End {
	id, end := p.a.Task.ID, attempt.Stopf(task.NotDelivered, "%s:\n%s", outcome, refusals)
	switch {
	case protected().MatchString(refusals):
		end.Why += fmt.Sprintf(";\nif the branch is protected, open a pull request with: belay task pr %d", id)
		if strings.Contains(strings.ToLower(refusals), "protected") {
			end.Remedy = task.OpenPullRequest
		}
	case strings.Contains(refusals, "(stale info)"):
		end.Why += fmt.Sprintf(";\nthe remote has moved since the agent saw it; have the agent look again with: belay task reset %d", id)
		end.Remedy = task.ResetTask
	case strings.Contains(refusals, "(non-fast-forward)") || strings.Contains(refusals, "(fetch first)"):
		end.Why += fmt.Sprintf(";\nthe remote has moved: run git pull --rebase, then belay review retry %d; "+
			"or have the agent do it with: belay task reset %[1]d", id)
		end.Remedy = ifMoved
	}
	return end
}
