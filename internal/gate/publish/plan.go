package publish

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
)

// Plan fixes the object that each held push would send, and the commits that
// this would add and remove. A push that must not go out is blocked.
func Plan(ctx context.Context, state *gate.State, rejected approval.Rejections) ([]*gate.Delivery, error) {
	var plan []*gate.Delivery
	for _, push := range state.Held {
		plan = append(plan, &gate.Delivery{HeldPush: push, Status: gate.Held})
	}
	for _, pushes := range byRemote(plan) {
		var r remote
		var connectErr error
		had := marked(state, pushes)
		err := git.Together(func() error {
			for _, d := range pushes {
				if err := retarget(ctx, d); err != nil {
					return err
				}
			}
			return nil
		}, func() error {
			r, connectErr = connect(ctx, pushes, had...)
			if ctx.Err() != nil {
				return connectErr
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if connectErr != nil {
			for _, d := range pushes {
				block(d, "the remote did not say what it has: "+connectErr.Error())
			}
			continue
		}
		if err := r.plan(ctx, pushes, rejected, state.RejectedHeads); err != nil {
			return nil, err
		}
	}
	// git push --tags names every tag, the old ones too.
	return slices.DeleteFunc(plan, func(d *gate.Delivery) bool { return d.To.Under(git.Tags) && d.OID != "" && d.OID == d.Was }), nil
}

// marked lists the commits that the tracking refs named when the attempt began, which connect need not fetch. If one
// has been pruned since, the review only reads more. A forced push gets none, since it must know all that it drops.
func marked(state *gate.State, pushes []*gate.Delivery) []git.OID {
	i := slices.IndexFunc(state.Marks, func(m gate.Mark) bool { return m.Repo.CommonDir == pushes[0].Repo.CommonDir })
	if i < 0 || slices.ContainsFunc(pushes, func(d *gate.Delivery) bool { return d.Forced }) {
		return nil
	}
	return slices.Clone(state.Marks[i].Remotes)
}

func block(d *gate.Delivery, why string) {
	if d.Status == gate.Held {
		d.Status, d.Why, d.Blocked = gate.Refused, why, true
	}
}

// retarget points a push at the current tip of the ref that it follows.
func retarget(ctx context.Context, d *gate.Delivery) (err error) {
	if !d.Repo.Exists() {
		block(d, "the repository that it came from is gone")
	}
	if d.OID == "" || d.Blocked {
		return nil
	}
	if d.Follows.Under(git.Branches) {
		if tip, err := d.Repo.Resolve(ctx, string(d.Follows)); tip != "" || err != nil {
			d.OID, d.Commit = tip, tip
			return err
		}
	}
	current, err := hold.Current(ctx, d.HeldPush)
	if err != nil || current == "" {
		d.Status, d.Why = gate.Dropped, d.Follows.Short()+" was deleted after it was pushed"
		return err
	}
	d.OID = current
	if d.Follows == "HEAD" {
		// HEAD may have left this commit, and must not count as having moved after the review.
		d.Follows = ""
	}
	if d.Commit, err = d.Repo.Resolve(ctx, string(d.OID)); err == nil && d.Commit == "" {
		block(d, "it names no commit, so it cannot be reviewed")
	}
	return err
}

func (r remote) plan(ctx context.Context, pushes []*gate.Delivery, rejected approval.Rejections, rejectedHeads []git.OID) (err error) {
	// HEAD matters only to a tag, and after a rejection.
	var head git.OID
	if len(rejected)+len(rejectedHeads) > 0 || slices.ContainsFunc(pushes, func(d *gate.Delivery) bool { return d.To.Under(git.Tags) }) {
		if head, err = r.repo.Resolve(ctx, "HEAD"); err != nil {
			return err
		}
	}
	tips := []git.OID{head}
	// Branches go first, since a tag may stand at one's tip.
	for _, tags := range []bool{false, true} {
		for _, d := range pushes {
			if d.Status != gate.Held || d.To.Under(git.Tags) != tags {
				continue
			}
			d.Was = r.At(d.To)
			if d.Was == d.OID {
				if d.Commit != "" {
					d.StandsOn = []git.OID{d.Commit}
				}
				continue
			}
			if err := r.measure(ctx, d); err != nil {
				return err
			}
			_, wasRejected := rejected[d.Commit]
			switch {
			case len(d.Adds) == 0:
				continue
			case tags && !slices.Contains(tips, d.Commit):
				block(d, "a tag goes out only at a reviewed tip or a published commit; move or delete the tag")
			case tags || d.Commit == head:
			case wasRejected:
				err = r.blockIfSuperseded(ctx, d, append([]git.OID{head}, rejectedHeads...), true)
			default:
				err = r.blockIfSuperseded(ctx, d, rejectedHeads, false)
			}
			if err != nil {
				return err
			}
			if d.Status == gate.Held {
				tips = append(tips, d.Commit)
			}
		}
	}
	return nil
}

// blockIfSuperseded keeps a rejected commit from going out without its fix. It stops d if one of heads
// contains d's commit or, with pinned, if the ref that d follows no longer names that commit.
func (r remote) blockIfSuperseded(ctx context.Context, d *gate.Delivery, heads []git.OID, pinned bool) error {
	if len(heads) == 0 {
		return nil
	}
	apart, err := r.repo.Commits(ctx, git.Range{Tips: []git.OID{d.Commit}, Not: heads, Limit: 1})
	if err != nil {
		return err
	}
	follows, err := r.repo.Resolve(ctx, string(d.Follows))
	switch {
	case len(apart) > 0 && (!pinned || follows == d.Commit):
	case d.Follows.Under(git.Branches) && follows == "":
		d.Status, d.Why = gate.Dropped, "an earlier review rejected that commit, and its branch was deleted"
	case d.Follows.Under(git.Branches):
		block(d, "an earlier review rejected that commit; move "+d.Follows.Short()+" to the fix, or delete it")
	default:
		block(d, "an earlier review rejected that commit; reset the task, and its agent can withdraw the push")
	}
	return err
}

// measure finds the commits that a push adds to its ref, and those that it takes away.
func (r remote) measure(ctx context.Context, d *gate.Delivery) (err error) {
	d.ToDefault = d.To == r.Head
	known := r.published("")
	// A commit on another remote branch still counts as new to this one, unless it is on the default branch.
	if d.Was != "" && d.To.Under(git.Branches) && !d.To.Under(recoveryBranches) {
		known = []git.OID{d.Was, r.At(r.Head)}
	}
	if d.Adds, err = r.repo.Graph(ctx, git.Range{Tips: []git.OID{d.Commit}, Not: known}); err != nil {
		return err
	}
	d.StandsOn = d.Adds.Boundary()
	if len(d.Adds) == 0 && d.Commit != "" {
		d.StandsOn = []git.OID{d.Commit}
	}
	kept := []git.OID{d.Commit}
	if d.Commit == "" || !d.To.Under(git.Branches) {
		kept = append(kept, r.published(d.To)...)
	}
	if d.Forced {
		d.Drops, err = r.repo.Commits(ctx, git.Range{Tips: []git.OID{d.Was}, Not: kept})
	}
	return err
}

// Tip fetches what a push's ref names on its remote now. It is "" if there is no such ref.
func Tip(ctx context.Context, d *gate.Delivery) (git.OID, error) {
	r, err := connect(ctx, []*gate.Delivery{d})
	if err != nil {
		return "", err
	}
	return r.At(d.To), nil
}

// Redirect makes d a push of commit from repo, and works out what that adds.
// The error is ctx's cause.
func Redirect(ctx context.Context, d *gate.Delivery, repo *git.Repo, commit git.OID) error {
	d.Repo, d.OID, d.Commit, d.Follows, d.Adds = repo, commit, commit, "", nil
	d.Status, d.Why = gate.Held, ""
	r, err := connect(ctx, []*gate.Delivery{d})
	if err == nil {
		d.Was = r.At(d.To)
		err = r.measure(ctx, d)
	}
	if err != nil {
		block(d, "the remote did not say what it has: "+err.Error())
	}
	return context.Cause(ctx)
}
