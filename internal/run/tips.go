package run

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/git"
)

// tipsOf lists the objects that a verdict will cover, each with the ref that names it.
func tipsOf(ctx context.Context, trees []review.Tree, plan []*gate.Delivery) (tips []gate.Tip, err error) {
	for _, tree := range trees {
		tip := git.Tip{Ref: "HEAD", OID: tree.State.Head}
		if tree.State.Branch != "" {
			tip.Ref = git.BranchRef(string(tree.State.Branch))
		}
		tips = append(tips, gate.Tip{Repo: tree.State.Repo, Tip: tip})
	}
	for _, d := range plan {
		if d.Status != gate.Held || d.OID == "" {
			continue
		}
		tip := git.Tip{Ref: d.Follows, OID: d.OID}
		if tip.Ref != "" && !slices.ContainsFunc(tips[:len(trees)], func(t gate.Tip) bool { return t.Tip == tip && *t.Repo == *d.Repo }) {
			// A branch that was deleted after its push names nothing.
			if now, err := d.Repo.ResolveObject(ctx, string(tip.Ref)); err != nil {
				return nil, err
			} else if now == "" {
				tip.Ref = ""
			}
		}
		tips = append(tips, gate.Tip{Repo: d.Repo, Tip: tip})
	}
	return tips, nil
}

// compareTips reports whether a reviewed ref has moved, and whether one no
// longer contains what was reviewed.
func compareTips(ctx context.Context, tips []gate.Tip) (moved, lost bool, err error) {
	for _, tip := range tips {
		now := tip.OID
		if !tip.Repo.Exists() {
			return true, true, nil
		}
		if tip.Ref != "" {
			if now, err = tip.Repo.ResolveObject(ctx, string(tip.Ref)); err != nil {
				return false, false, err
			}
		}
		if now == tip.OID {
			continue
		}
		moved = true
		if contains, err := tip.Repo.Contains(ctx, now, tip.OID); err != nil || !contains || tip.Ref.Under(git.Tags) {
			return true, true, err
		}
	}
	return moved, false, nil
}

// barRewritten keeps back a push whose commit was amended or dropped during its review.
func barRewritten(ctx context.Context, g *gate.State) error {
	for _, d := range g.Plan {
		if d.Status != gate.Held {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(g.Tips), func(tip gate.Tip) bool {
			return tip.Tip != git.Tip{Ref: d.Follows, OID: d.OID} || tip.Repo.Top != d.Repo.Top
		})
		own = slices.CompactFunc(own, func(a, b gate.Tip) bool { return *a.Repo == *b.Repo })
		if _, lost, err := compareTips(ctx, own); err != nil {
			return err
		} else if lost {
			d.Status, d.Why, d.Blocked = gate.Refused, "the reviewed commit is no longer on its branch or tag", true
		}
	}
	return nil
}
