package undo

import (
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
)

// A nested repository is one path of its working tree. Its branches go back too, unless somebody has moved them since.

// sameCheckout reports whether two versions are repositories with the same commit and the same uncommitted changes.
func (v version) sameCheckout(other version) bool {
	if v.nested == nil || other.nested == nil {
		return false
	}
	a, b := v.nested.Manifest, other.nested.Manifest
	sameItem := func(a, b salvage.Item) bool { return a.Change == b.Change && a.File.Same(b.File) }
	return a.Head == b.Head && slices.EqualFunc(a.Items, b.Items, sameItem)
}

// tips has the refs of a nested repository. It is empty for anything else, and for a clean submodule.
func (v version) tips() map[git.Ref]git.OID {
	tips := map[git.Ref]git.OID{}
	if v.nested != nil {
		for _, tip := range v.nested.Manifest.Refs {
			tips[tip.Ref] = tip.OID
		}
	}
	return tips
}

// withBranchesMovedSince returns v with each ref that has moved between then and now left where it is now.
func (v version) withBranchesMovedSince(then, now version) version {
	if v.nested == nil {
		return v
	}
	was, is := then.tips(), now.tips()
	v.nested = new(*v.nested)
	refs := slices.Clone(v.nested.Manifest.Refs)
	for i, tip := range refs {
		if is[tip.Ref] != "" && is[tip.Ref] != was[tip.Ref] {
			refs[i].OID = is[tip.Ref]
		}
	}
	v.nested.Manifest.Refs = refs
	return v
}

// branchMoves lists the branches that both versions have, at different commits.
func branchMoves(from, to version) (moves []git.RefMove) {
	was, becomes := from.tips(), to.tips()
	for _, ref := range differing(was, becomes) {
		if ref.Under(git.Branches) && was[ref] != "" && becomes[ref] != "" {
			moves = append(moves, git.RefMove{Ref: ref, From: was[ref], To: becomes[ref]})
		}
	}
	return moves
}
