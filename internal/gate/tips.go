package gate

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/git"
)

// CompareTips reports whether a reviewed ref has moved, and whether one no
// longer contains what was reviewed.
func CompareTips(ctx context.Context, tips []Tip) (moved, lost bool, err error) {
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

// BlockRewritten keeps back each push whose commit was amended or dropped during its review.
func (g *State) BlockRewritten(ctx context.Context) error {
	for _, d := range g.Plan {
		if d.Status != Held {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(g.Tips), func(tip Tip) bool {
			return tip.Tip != git.Tip{Ref: d.Follows, OID: d.OID} || tip.Repo.Top != d.Repo.Top
		})
		own = slices.CompactFunc(own, func(a, b Tip) bool { return *a.Repo == *b.Repo })
		if _, lost, err := CompareTips(ctx, own); err != nil {
			return err
		} else if lost {
			d.Block("the reviewed commit is no longer on its branch or tag")
		}
	}
	return nil
}
