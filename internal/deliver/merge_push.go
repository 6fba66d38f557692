package deliver

import (
	"cmp"
	"context"
	"errors"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/publish"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proposal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
)

// targetPushes finds the pushes that go to the target's copy on a remote: those that
// the agent made, and belay's own where pushing is required, which goes where git push would.
func (m *merge) targetPushes(ctx context.Context) (pushes []*gate.Delivery, err error) {
	a := m.a
	required := a.Settings.Requirement() == config.RequirePushed && a.Result.Report.Changed() && a.Place.ForPullRequest == ""
	if !required && len(a.Gate.Plan) == 0 {
		return nil, nil
	}
	gitConfig, err := a.Run.Checkout.Config(ctx)
	if err != nil {
		return nil, err
	}
	target := m.remoteTarget(gitConfig)
	for _, d := range a.Gate.Plan {
		toTarget := d.Remote == target.Remote && d.To == target.RemoteRef
		switch {
		case d.Repo.CommonDir != a.Repo.CommonDir || d.OID == "":
		case !toTarget && d.To != git.BranchRef(a.Place.Home()) && d.To != git.BranchRef(a.Place.Target):
		case a.Place.ForPullRequest != "":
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
	urls := gitConfig.PushURLs(target.Remote)
	if len(urls) == 0 {
		a.Notef("branch %s has no upstream: it was not pushed", a.Place.Target)
	}
	for _, url := range urls {
		d := &gate.Delivery{Status: gate.Held, HeldPush: gate.HeldPush{
			Repo: a.Run.Checkout, Remote: target.Remote, URL: url, Tracking: target.Tracking,
			Update: git.Update{To: target.RemoteRef, OID: m.approved()},
		}}
		pushes = append(pushes, d)
		a.Gate.Plan = append(a.Gate.Plan, d)
	}
	return pushes, nil
}

// remoteTarget is where belay pushes the target. An agent can change git's settings
// during the run, and that must not lead the push to a branch of another name.
func (m *merge) remoteTarget(gitConfig git.Config) git.RemoteBranch {
	branch := m.a.Place.Home()
	now, before := gitConfig.PushTarget(branch), m.a.Run.GitConfig.PushTarget(branch)
	if now.RemoteRef == before.RemoteRef || now.RemoteRef == git.BranchRef(branch) || now.Remote == "" {
		return now
	}
	m.a.Notef("git's settings changed during the run, and now push %s to %s; belay goes by those from before", branch, now.RemoteRef.Short())
	return before
}

// sides lists what the approved commit must be merged with: the target and, where that is pushed, what a teammate has pushed first.
func (m *merge) sides(ctx context.Context, pushes []*gate.Delivery) (base git.OID, sides []mergequeue.Side, err error) {
	a := m.a
	head, err := a.Repo.Resolve(ctx, "HEAD")
	if err != nil {
		return "", nil, err
	}
	if stands, err := a.Repo.Contains(ctx, head, m.approved()); err != nil || !stands {
		return "", nil, errors.Join(err, errors.New("the approved commit is no longer on the task's branch"))
	}
	if base, err = a.Target(ctx); err != nil || base == "" {
		return "", nil, errors.Join(err, errors.New("that branch no longer exists"))
	}
	sides = []mergequeue.Side{{Name: a.Place.Target, Commit: base}}
	remote := mergequeue.Side(m.theirs(ctx, pushes))
	if remote.Commit == "" {
		return base, sides, context.Cause(ctx)
	}
	a.Place.Remote = remote.Commit
	if remote.Commit == base {
		return base, sides, nil
	}
	if ahead, err := a.Repo.Contains(ctx, remote.Commit, base); ahead || err != nil {
		return base, []mergequeue.Side{remote}, err
	}
	return base, append(sides, remote), nil
}

// theirs is what other people have pushed, and the target has to have before it can go out. It may be nothing.
// A remote that does not answer refuses the push too, which tells the user.
func (m *merge) theirs(ctx context.Context, pushes []*gate.Delivery) (side record.Side) {
	a := m.a
	switch p := a.Task.Proposed; {
	case p.Live() && p.Branch == a.Place.Target && p.MergeWith.Commit != "":
		side = p.MergeWith
	case p.Live() && p.Branch == a.Place.Target:
		if remotes, err := proposal.FindRemotes(ctx, a.Run.Checkout, a.Settings.Forge, p.Base); err == nil {
			side, _ = remotes.Head.Tip(ctx, p.Branch)
		}
	case len(pushes) > 0 && !pushes[0].Forced:
		side.Name = pushes[0].Shown(".").Remote + "/" + pushes[0].To.Short()
		side.Commit, _ = publish.Tip(ctx, pushes[0])
	}
	return side
}

// pushTarget sends every push that waited, with those of the target moved to merged.
// If a teammate has pushed first, it returns [mergequeue.ErrMoved].
func (m *merge) pushTarget(ctx context.Context, pushes []*gate.Delivery, merged git.OID) error {
	a := m.a
	crash.At(crash.MergeAnnounced)
	for _, d := range pushes {
		if err := publish.Redirect(ctx, d, a.Run.Checkout, merged); err != nil {
			return err
		}
	}
	if len(a.Gate.Plan) == 0 && m.verdict() == nil {
		return nil
	}
	// The pre-push hook of a confined workspace runs there, and must find what is pushed.
	if m.ws.Confined() && len(pushes) > 0 && merged != a.Head() {
		if err := m.checkOut(ctx, merged, task.Land{Commit: merged}); err != nil {
			return err
		}
	}
	refusals, err := m.publish(ctx, pushes)
	if err != nil || refusals == "" {
		return err
	}
	if len(pushes) > 0 && pushes[0].Status == gate.Refused && !pushes[0].Blocked && !pushes[0].Forced {
		if theirs, _ := publish.Tip(ctx, pushes[0]); theirs != "" && theirs != a.Place.Remote {
			return cmp.Or(m.checkOut(ctx, merged, task.Land{Commit: merged}), mergequeue.ErrMoved)
		}
	}
	return m.refused("the work is merged into "+a.Place.Target+", but was not pushed", refusals, "")
}
