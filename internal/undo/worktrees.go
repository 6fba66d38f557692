package undo

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
)

// tree is a working tree as it is to become.
type tree struct {
	repostate.Worktree
	// start is the working tree that the plan's files are measured from. If rebuilt, that is made again first.
	start            repostate.Worktree
	rebuilt, removed bool
	// unlistedBy is the span that made git forget the worktree, and left its directory.
	unlistedBy *Span
	// items are the paths that differ from the commit base, and known those of start. Both are nil until they are needed.
	items, known map[text.Raw]salvage.Item
	base         git.OID
	flags        map[text.Raw]git.Flags
	// nestedTips has, for each nested repository, the branches that are to move and where to.
	nestedTips map[text.Raw]map[git.Ref]git.OID
	// loose are the commits that an unfinished merge or rebase will need again.
	loose []git.OID
}

func newTree(w repostate.Worktree) *tree {
	t := &tree{Worktree: w, start: w, base: w.Head, flags: map[text.Raw]git.Flags{}, nestedTips: map[text.Raw]map[git.Ref]git.OID{}}
	if w.Content != nil {
		maps.Copy(t.flags, w.Flags)
	}
	return t
}

func (p *planner) headOf(t *tree) git.OID {
	if t.Branch != "" {
		return p.goal.Refs[t.Branch]
	}
	return t.Head
}

// takeBackWorktrees makes again the worktrees that the span has removed, and removes those that it has added.
func (p *planner) takeBackWorktrees(ctx context.Context) error {
	for _, w := range p.before.Worktrees {
		if w.Content == nil || p.after.Worktree(w.Name) != nil {
			continue
		}
		if t := p.trees[w.Name]; t != nil && !t.removed {
			if err := p.takeBackUnlisting(ctx, t, &w); err != nil {
				return err
			}
			continue
		}
		// Behind the fence, an agent can only remove what git's directory has of a worktree.
		_, gone := os.Lstat(string(w.Top) + "/.git")
		if gone != nil && slices.Contains(p.span.Fenced, w.Name) || !p.span.touches(worktreeKey(w.Name)) {
			continue
		}
		since, err := p.since()
		if err != nil {
			return err
		}
		if p.ownsShared() || since.Worktree(w.Name) != nil {
			p.trees[w.Name] = newTree(w)
			p.trees[w.Name].rebuilt = true
			p.lost("the worktree %s was removed", w.Top)
		}
	}
	for _, w := range p.after.Worktrees {
		t := p.trees[w.Name]
		isOwn := p.ownsShared() && !slices.Contains(p.span.Fenced, w.Name) && p.span.touches(worktreeKey(w.Name))
		if !isOwn || p.before.Worktree(w.Name) != nil || t == nil || t.Content == nil || w.Content == nil {
			continue
		}
		if t.Head != w.Head || !sameFiles(t.Content, w.Content) {
			p.conflict(w.Top)
		}
		t.removed = true
	}
	p.takeBackStrays()
	return nil
}

func (p *planner) takeBackHeads(ctx context.Context) (err error) {
	for _, before := range p.before.Worktrees {
		t, after := p.trees[before.Name], p.after.Worktree(before.Name)
		switch {
		case t == nil || after == nil || !p.owns(t.Name) || t.Branch != after.Branch || !p.span.touches(worktreeKey(t.Name)):
		case before.Branch != after.Branch:
			if after.Branch == "" && t.Head != after.Head {
				p.conflict("HEAD")
			}
			t.Branch, t.Head = before.Branch, before.Head
		case before.Branch == "" && before.Head != after.Head:
			if t.Head, err = p.withoutCommits(ctx, git.RefMove{Ref: "HEAD", From: before.Head, To: after.Head}, t.Head); err != nil {
				return err
			}
		}
	}
	return nil
}

// TreePlan is a plan's part for one working tree.
type TreePlan struct {
	// Worktree has the branch and the commit that HEAD is to be on. It has no content.
	repostate.Worktree
	MovesHead bool `json:"moves_head,omitempty"`
	// Rebuild, if set, is made again first. Remove deletes the worktree instead of all this.
	Rebuild *repostate.Worktree `json:"rebuild,omitempty"`
	Remove  bool                `json:"remove,omitempty"`
	// Reset are the paths that become as the commit has them. Of Items, those in KeepsFile only change the index.
	Reset     []text.Raw             `json:"reset,omitempty"`
	Items     []salvage.Item         `json:"items,omitempty"`
	KeepsFile map[text.Raw]bool      `json:"keeps_file,omitempty"`
	NewFlags  map[text.Raw]git.Flags `json:"new_flags,omitempty"`
	Loose     []git.OID              `json:"loose,omitempty"`
	// BranchMoves are for the nested repositories among Items.
	BranchMoves map[text.Raw][]git.RefMove `json:"branch_moves,omitempty"`
	// Rebased are the paths that stay as they are, while the commit changes under them.
	Rebased []text.Raw `json:"rebased,omitempty"`
	// Saved are the ignored files that the vault has as they are now.
	Saved map[text.Raw]bool `json:"saved,omitempty"`
}

func (p *planner) planTree(ctx context.Context, plan *Plan, t *tree) error {
	part := TreePlan{Worktree: repostate.Worktree{Name: t.Name, Top: t.Top, Branch: t.Branch, Head: p.headOf(t)}, Remove: t.removed, Loose: t.loose}
	switch {
	case t.Content == nil || t.removed && t.rebuilt:
		return nil
	case t.removed:
		p.change(Remove, Worktree, t.Top)
		plan.Trees = append(plan.Trees, part)
		return nil
	case t.rebuilt:
		part.Rebuild, part.MovesHead = &t.start, true
		p.change(Restore, Worktree, t.Top)
	case t.Branch != t.start.Branch || t.Branch == "" && t.Head != t.start.Head:
		part.MovesHead = true
		p.change(Switch, Head, text.Raw(cmp.Or(t.Branch.Short(), t.Head.Short())))
	}
	if err := p.planFiles(ctx, &part, t); err != nil {
		return err
	}
	part.NewFlags = map[text.Raw]git.Flags{}
	// Writing a path's entry in the index clears its flags.
	if changed := differing(t.start.Flags, t.flags); len(changed)+len(part.Reset)+len(part.Items) > 0 {
		for _, path := range slices.AppendSeq(changed, maps.Keys(t.flags)) {
			part.NewFlags[path] = t.flags[path]
		}
	}
	if part.MovesHead || len(part.Reset)+len(part.Items)+len(part.Rebased)+len(part.NewFlags)+len(part.Loose) > 0 {
		plan.Trees = append(plan.Trees, part)
	}
	return nil
}
