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
// this would add and remove. A push that must not go out is barred.
func Plan(ctx context.Context, state *gate.State, rejected approval.Rejections) ([]*gate.Delivery, error) {
	var plan []*gate.Delivery
	for _, push := range state.Held {
		plan = append(plan, &gate.Delivery{HeldPush: push, Status: gate.Held})
	}
	for _, pushes := range byRemote(plan) {
		var r remote
		var silent error
		had := marked(state, pushes)
		err := git.Together(func() (err error) {
			for i := 0; i < len(pushes) && err == nil; i++ {
				err = aim(ctx, pushes[i])
			}
			return err
		}, func() error {
			if r, silent = connect(ctx, pushes, had...); ctx.Err() != nil {
				return silent
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if silent != nil {
			for _, d := range pushes {
				bar(d, "the remote did not say what it has: "+silent.Error())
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

// marked lists what the tracking refs named as the attempt began. Should one be gone
// since, the review only reads more. A forced push must know all that it drops.
func marked(state *gate.State, pushes []*gate.Delivery) []git.OID {
	i := slices.IndexFunc(state.Marks, func(m gate.Mark) bool { return m.Repo.CommonDir == pushes[0].Repo.CommonDir })
	if i < 0 || slices.ContainsFunc(pushes, func(d *gate.Delivery) bool { return d.Forced }) {
		return nil
	}
	return slices.Clone(state.Marks[i].Remotes)
}

func bar(d *gate.Delivery, why string) {
	if d.Status == gate.Held {
		d.Status, d.Why, d.Blocked = gate.Refused, why, true
	}
}

// aim moves a push to the tip of what it follows.
func aim(ctx context.Context, d *gate.Delivery) (err error) {
	if !d.Repo.Exists() {
		bar(d, "the repository that it came from is gone")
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
	if d.OID = current; d.Follows == "HEAD" {
		// HEAD may have left this commit, and must not count as having moved after the review.
		d.Follows = ""
	}
	if d.Commit, err = d.Repo.Resolve(ctx, string(d.OID)); err == nil && d.Commit == "" {
		bar(d, "it names no commit, so it cannot be reviewed")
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
			if err != nil || d.Status != gate.Held || d.To.Under(git.Tags) != tags {
				continue
			}
			if d.Was = r.At(d.To); d.Was == d.OID {
				if d.Commit != "" {
					d.StandsOn = []git.OID{d.Commit}
				}
				continue
			}
			if err = r.measure(ctx, d); err != nil || len(d.Adds) == 0 {
				continue
			}
			if tags && !slices.Contains(tips, d.Commit) {
				bar(d, "a tag goes out only at a reviewed tip or a published commit; move or delete the tag")
			} else if _, was := rejected[d.Commit]; was && d.Commit != head && !tags {
				err = r.barIfSuperseded(ctx, d, append([]git.OID{head}, rejectedHeads...), true)
			} else if d.Commit != head && !tags {
				err = r.barIfSuperseded(ctx, d, rejectedHeads, false)
			}
			if d.Status == gate.Held {
				tips = append(tips, d.Commit)
			}
		}
	}
	return err
}

// barIfSuperseded keeps a commit from going out without its fix: one that
// lies under any of heads or, with pinned, is the tip of nothing.
func (r remote) barIfSuperseded(ctx context.Context, d *gate.Delivery, heads []git.OID, pinned bool) error {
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
		bar(d, "an earlier review rejected that commit; move "+d.Follows.Short()+" to the fix, or delete it")
	default:
		bar(d, "an earlier review rejected that commit; reset the task, and its agent can withdraw the push")
	}
	return err
}

// measure finds the commits that a push adds to its ref, and those that it takes away.
func (r remote) measure(ctx context.Context, d *gate.Delivery) (err error) {
	known := r.published("")
	// What sits on another branch is still new to this one, unless that is the main line.
	if d.Was != "" && d.To.Under(git.Branches) && !d.To.Under(salvaged) {
		known = []git.OID{d.Was, r.At(r.Head)}
	}
	if d.Adds, err = r.repo.Graph(ctx, git.Range{Tips: []git.OID{d.Commit}, Not: known}); err != nil {
		return err
	}
	if d.StandsOn = d.Adds.Boundary(); len(d.Adds) == 0 && d.Commit != "" {
		d.StandsOn = []git.OID{d.Commit}
	}
	kept := []git.OID{d.Commit}
	if d.Commit == "" {
		kept = r.published(d.To)
	}
	if d.Forced {
		d.Drops, err = r.repo.Commits(ctx, git.Range{Tips: []git.OID{d.Was}, Not: kept})
	}
	return err
}
