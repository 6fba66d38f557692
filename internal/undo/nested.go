package undo

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// A nested repository is one path of its working tree. The branch that it was on goes back too.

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

// isSetAside reports whether v is what belay leaves when it clears a task's work out of a nested repository:
// the earlier files on a detached HEAD, and the branches as the task left them.
func (v version) isSetAside(was, became version) bool {
	if !v.sameCheckout(was) || became.nested == nil {
		return false
	}
	now, before, after := v.nested.Manifest, was.nested.Manifest, became.nested.Manifest
	sameStashes := slices.Equal(now.Stashes, before.Stashes) || slices.Equal(now.Stashes, after.Stashes)
	return now.Branch == "" && slices.Equal(now.Refs, after.Refs) && sameStashes
}

// takeBackBranches moves back the branch that a nested repository was on, if it is still where the span left it.
func (m *fileMerge) takeBackBranches(path text.Raw, was, became version) {
	if was.nested == nil || became.nested == nil {
		return
	}
	branches := []text.Raw{was.nested.Manifest.Branch}
	if m.span.isBelays() {
		// This span is itself an undo or a redo. It may have moved the branch that it checked out, so that one goes back too.
		branches = append(branches, became.nested.Manifest.Branch)
	}
	if m.tree.nestedTips[path] == nil {
		m.tree.nestedTips[path] = map[git.Ref]git.OID{}
	}
	goal, now := m.tree.nestedTips[path], side{items: m.tree.known}.at(path).tips()
	for _, branch := range branches {
		ref := git.BranchRef(string(branch))
		before, after := was.tips()[ref], became.tips()[ref]
		if before != "" && after != "" && after == cmp.Or(goal[ref], now[ref]) {
			goal[ref] = before
		}
	}
}

// planBranches plans the moves in the nested repository at path, which is now as is says.
func (p *planner) planBranches(ctx context.Context, part *TreePlan, t *tree, path text.Raw, is version) error {
	now, goal := is.tips(), t.nestedTips[path]
	for _, ref := range slices.Sorted(maps.Keys(goal)) {
		move := git.RefMove{Ref: ref, From: now[ref], To: goal[ref]}
		if move.From == move.To || t.rebuilt {
			continue
		}
		repo, err := scan.OpenNested(ctx, part.repo(p.vault), path)
		if err != nil {
			return err
		}
		if err := refuseLocked(repo); err != nil {
			return err
		}
		if free, err := isFreeToMove(ctx, repo, move); err != nil {
			return err
		} else if free {
			part.BranchMoves[path] = append(part.BranchMoves[path], move)
			p.change(Reset, Branch, p.shown(t, path)+":"+text.Raw(ref.Short()))
		}
	}
	return nil
}

// isFreeToMove reports whether a move drops no pushed commit, and leaves no other worktree behind its branch.
func isFreeToMove(ctx context.Context, repo *git.Repo, move git.RefMove) (bool, error) {
	dropped := git.Range{Tips: []git.OID{move.From}, Not: []git.OID{move.To}}
	all, allErr := repo.Commits(ctx, dropped)
	dropped.NotRemotes = true
	local, localErr := repo.Commits(ctx, dropped)
	worktrees, err := repo.Worktrees(ctx)
	// Git lists the main working tree first, and gives a submodule's git directory as its path.
	inUse := len(worktrees) > 1 && slices.ContainsFunc(worktrees[1:], func(w git.Worktree) bool { return w.Branch == move.Ref && w.Path != repo.Top })
	return len(local) == len(all) && !inUse, errors.Join(allErr, localErr, err)
}
