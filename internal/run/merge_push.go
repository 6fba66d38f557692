package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/publish"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
)

// basePushes finds the pushes that go to the target's copy on a remote: those
// that the agent made, and belay's own where pushing is required, which goes where git push would.
func (a *attempt) basePushes(ctx context.Context) (pushes []*gate.Delivery, err error) {
	required := a.settings.Requirement() == config.RequirePushed && a.result.Report.Changed() && a.place.ForPullRequest == ""
	if !required && len(a.deliveries()) == 0 {
		return nil, nil
	}
	settings, err := a.checkout.Config(ctx)
	if err != nil {
		return nil, err
	}
	target := a.pushTarget(settings)
	for _, d := range a.deliveries() {
		toTarget := d.Remote == target.Remote && d.To == target.RemoteRef
		switch {
		case d.Repo.CommonDir != a.repo.CommonDir || d.OID == "" || !toTarget && d.To != git.BranchRef(a.place.Home()):
		case a.place.ForPullRequest != "":
			d.Status, d.Why, d.Blocked = gate.Dropped, "the run opens a pull request instead", false
		case d.Status != gate.Dropped:
			required = required && !toTarget
			if !d.Blocked {
				pushes = append(pushes, d)
			}
		}
	}
	if !required {
		return pushes, nil
	}
	urls := settings.PushURLs(target.Remote)
	if len(urls) == 0 {
		a.note("branch " + a.place.Target + " has no upstream: it was not pushed")
	}
	for _, url := range urls {
		d := &gate.Delivery{Status: gate.Held, HeldPush: gate.HeldPush{
			Repo: a.checkout, Remote: target.Remote, URL: url, Tracking: target.Tracking, Update: git.Update{To: target.RemoteRef, OID: a.place.Approved},
		}}
		pushes = append(pushes, d)
		a.setDeliveries(append(a.deliveries(), d))
	}
	return pushes, nil
}

// pushTarget is where belay pushes the target. Settings that have changed since
// the run began, which an agent can do, cannot lead to a branch of another name.
func (a *attempt) pushTarget(settings git.Config) git.RemoteBranch {
	branch := a.place.Home()
	now, before := settings.PushTarget(branch), a.gitConfig.PushTarget(branch)
	if now.RemoteRef == before.RemoteRef || now.RemoteRef == git.BranchRef(branch) || now.Remote == "" {
		return now
	}
	a.note(fmt.Sprintf("git's settings changed during the run, and now push %s to %s; belay goes by those from before", branch, now.RemoteRef.Short()))
	return before
}

// sides lists what the approved commit must be merged with: the target and,
// where that is pushed, what a teammate has pushed first.
func (a *attempt) sides(ctx context.Context, pushes []*gate.Delivery) (base git.OID, sides []mergequeue.Side, err error) {
	head, err := a.repo.Resolve(ctx, "HEAD")
	if err != nil {
		return "", nil, err
	}
	if stands, err := a.repo.Contains(ctx, head, a.place.Approved); err != nil || !stands {
		return "", nil, errors.Join(err, errors.New("the approved commit is no longer on the task's branch"))
	}
	if base, err = a.checkout.Resolve(ctx, string(git.BranchRef(a.place.Target))); err != nil || base == "" {
		return "", nil, errors.Join(err, errors.New("that branch no longer exists"))
	}
	sides = []mergequeue.Side{{Name: a.place.Target, Commit: base}}
	if len(pushes) == 0 || pushes[0].Forced {
		return base, sides, nil
	}
	// A remote that does not answer refuses the push too, which tells the user.
	theirs, _ := publish.Tip(ctx, pushes[0])
	if theirs == "" {
		return base, sides, context.Cause(ctx)
	}
	if a.place.Remote = theirs; theirs == base {
		return base, sides, nil
	}
	remote := mergequeue.Side{Name: pushes[0].Shown(".").Remote + "/" + pushes[0].To.Short(), Commit: theirs}
	if ahead, err := a.repo.Contains(ctx, theirs, base); ahead || err != nil {
		return base, []mergequeue.Side{remote}, err
	}
	return base, append(sides, remote), nil
}

// pushBase sends every push that waited, those of the target at the merged id.
func (a *attempt) pushBase(ctx context.Context, pushes []*gate.Delivery, merged git.OID) error {
	crash.At(crash.MergeAnnounced)
	for _, d := range pushes {
		if err := publish.Redirect(ctx, d, a.checkout, merged); err != nil {
			return err
		}
	}
	if len(a.deliveries()) == 0 && (a.gate.State == nil || !a.gate.Cleared) {
		return nil
	}
	// The pre-push hook runs in the sandbox, and must find there what is pushed.
	if a.mirror != nil && len(pushes) > 0 && merged != git.OID(a.result.Report.Head) {
		if err := a.checkOut(ctx, merged); err != nil {
			return err
		}
	}
	if err := a.publish(ctx, pushes...); err != nil || len(pushes) == 0 || pushes[0].Status != gate.Refused || pushes[0].Blocked || pushes[0].Forced {
		return err
	}
	if theirs, _ := publish.Tip(ctx, pushes[0]); theirs != "" && theirs != a.place.Remote {
		a.conclude("", "")
		return cmp.Or(a.checkOut(ctx, merged), mergequeue.ErrMoved)
	}
	return nil
}
