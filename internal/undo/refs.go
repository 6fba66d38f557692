package undo

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/text"
)

// belaysBranches are those of tasks, features and pull requests. They come and go during the spans of other tasks.
const belaysBranches = git.Branches + "belay/"

// takeBackDelivery takes back a task's merge and its own branch.
func (p *planner) takeBackDelivery(ctx context.Context) error {
	d := p.span.Delivery
	if p.onlyLosses || d.Branch == "" {
		return nil
	}
	if tip := p.goal.Refs[d.Merge.Ref]; tip != "" {
		tip, err := p.withoutCommits(ctx, d.Merge, tip)
		if err != nil {
			return err
		}
		p.goal.Refs[d.Merge.Ref] = tip
	}
	switch tip := p.goal.Refs[d.Branch]; {
	case tip != p.after.Refs[d.Branch] && tip != p.before.Refs[d.Branch]:
		// It has been merged and deleted, or somebody has gone on with it.
	case d.Cut:
		for _, t := range p.trees {
			if t.Branch == d.Branch && t.Name == p.span.Tree {
				t.Branch = d.Home
			}
		}
		p.deleteRef(d.Branch)
	default:
		put(p.goal.Refs, d.Branch, p.before.Refs[d.Branch])
	}
	return nil
}

// deleteRef keeps a branch that the user has checked out.
func (p *planner) deleteRef(ref git.Ref) {
	for _, t := range p.trees {
		before := p.before.Worktree(t.Name)
		wasUnborn := before != nil && before.Branch == ref && before.Head == ""
		if t.Branch == ref && !t.Belays && !t.removed && !wasUnborn {
			return
		}
	}
	delete(p.goal.Refs, ref)
}

// moves lists how the span has moved the refs that are not back yet.
func (p *planner) moves() (moves []git.RefMove) {
	for _, ref := range differing(p.before.Refs, p.after.Refs) {
		if p.goal.Refs[ref] != p.before.Refs[ref] && p.span.touches(refKey(ref)) {
			moves = append(moves, git.RefMove{Ref: ref, From: p.before.Refs[ref], To: p.after.Refs[ref]})
		}
	}
	return moves
}

func (p *planner) takeBackRefs(ctx context.Context) error {
	for _, move := range p.moves() {
		if !move.Ref.Under(git.Remotes) && move.Ref != p.span.Branch && move.Ref != p.span.Merge.Ref {
			if err := p.takeBackRef(ctx, move); err != nil {
				return err
			}
		}
	}
	for _, ref := range differing(p.before.Symbolic, p.after.Symbolic) {
		if was := p.before.Symbolic[ref]; p.goal.Symbolic[ref] == p.after.Symbolic[ref] && (p.ownsShared() || was != "") {
			put(p.goal.Symbolic, ref, was)
		}
	}
	return nil
}

func (p *planner) takeBackRef(ctx context.Context, move git.RefMove) (err error) {
	ref, tip := move.Ref, p.goal.Refs[move.Ref]
	if !p.ownsRef(ref) {
		if lost, err := p.noticeLostRef(ctx, move); err != nil || !lost {
			return err
		}
	} else if ref.Under(git.Branches) && move.To != "" && tip != "" && (move.From != "" || p.wasUnborn(ref)) {
		tip, err = p.withoutCommits(ctx, move, tip)
		put(p.goal.Refs, ref, tip)
		return err
	}
	switch {
	case tip == "" && move.To != "":
		// The user has deleted it since.
	case tip != move.To && move.From == "":
		p.conflict(text.Raw(ref.Short())) // Even --force keeps it, since it has the user's commits.
	case tip != move.To:
		p.conflict(text.Raw(ref.Short()))
		p.goal.Refs[ref] = move.From
	case move.From == "":
		p.deleteRef(ref)
	default:
		p.goal.Refs[ref] = move.From
	}
	return nil
}

func (p *planner) wasUnborn(branch git.Ref) bool {
	return slices.ContainsFunc(p.before.Worktrees, func(w repostate.Worktree) bool { return w.Branch == branch })
}

// ownsRef reports whether any change to a ref during the span was the span's own.
func (p *planner) ownsRef(ref git.Ref) bool {
	if p.span.isBelays() {
		return true
	}
	for _, w := range slices.Concat(p.before.Worktrees, p.after.Worktrees) {
		if w.Branch == ref && (w.Belays || p.before.Worktree(w.Name) != nil || slices.Contains(p.span.Fenced, w.Name)) {
			return p.owns(w.Name)
		}
	}
	return p.ownsShared() && !ref.Under(belaysBranches)
}

// takeBackTracking leaves a remote-tracking ref as a push or a fetch has set it, since that is true of the remote.
func (p *planner) takeBackTracking(ctx context.Context) error {
	for _, move := range p.moves() {
		if !move.Ref.Under(git.Remotes) || p.goal.Refs[move.Ref] != move.To || move.To != "" && !p.ownsShared() {
			continue
		}
		if move.To != "" {
			if told, err := p.remoteHasSet(ctx, move.Ref); err != nil {
				return err
			} else if told {
				continue
			}
		}
		put(p.goal.Refs, move.Ref, move.From)
	}
	return nil
}

// remoteHasSet reports whether a push or a fetch may have been the last to move a remote-tracking ref.
// Without a reflog that is so for any ref of a remote that exists, which keeps a pushed commit from being dropped.
func (p *planner) remoteHasSet(ctx context.Context, ref git.Ref) (bool, error) {
	message, logged, err := p.vault.Source.LastMessage(ctx, ref)
	if err != nil || logged {
		return fromRemote().MatchString(message), err
	}
	settings, err := p.vault.Source.Config(ctx)
	return slices.ContainsFunc(settings.Subsections("remote"), func(remote string) bool { return settings.Tracked(remote, ref) != "" }), err
}

// fromRemote matches the reflog's entries for what a remote has said.
var fromRemote = text.Pattern(`^(update by push|fetch|pull|clone|remote|belay)`)

// noticeLostRef reports whether a move has destroyed something that was there before the run.
func (p *planner) noticeLostRef(ctx context.Context, move git.RefMove) (bool, error) {
	ref := move.Ref
	if move.From == "" || !ref.Under(git.Branches) && !ref.Under(git.Tags) && !ref.Under("refs/notes/") {
		return false, nil
	}
	for _, w := range p.before.Worktrees {
		// What becomes of a task's own commits is for the done check to say.
		if w.Branch == ref && (w.Belays || w.Name == p.span.Tree && p.span.owns(w.Name) && move.To != "") {
			return false, nil
		}
	}
	how, err := p.howLost(ctx, move)
	if err != nil || how == "" {
		return false, err
	}
	since, err := p.since()
	if err != nil || since.Refs[ref] == "" && !ref.Under(belaysBranches) {
		return false, err
	}
	p.lost("the "+string(thingOf(ref))+" %s "+how, text.Raw(ref.Short()))
	return true, nil
}

// howLost returns "" for a move that loses nothing, as a new commit or a rebase does.
func (p *planner) howLost(ctx context.Context, move git.RefMove) (string, error) {
	switch {
	case move.Ref.Under(belaysBranches):
		left, err := p.vault.Commits(ctx, git.Range{Tips: []git.OID{move.From}, Not: p.after.Tips(), Limit: 1})
		if err != nil || len(left) == 0 || move.To != "" {
			return "", err
		}
		return "was deleted", nil
	case move.To == "":
		return "was deleted", nil
	case move.Ref.Under(git.Tags):
		return "was moved", nil
	}
	left, err := p.vault.Stamps(ctx, git.Between(move.To, move.From))
	if err != nil || len(left) == 0 {
		return "", err
	}
	gained, err := p.vault.Stamps(ctx, git.Between(move.From, move.To))
	for _, stamp := range gained {
		maps.DeleteFunc(left, func(_ git.OID, other git.Stamp) bool { return other == stamp })
	}
	if len(left) == 0 {
		return "", err
	}
	return "lost " + text.Count(len(left), "commit"), err
}

func thingOf(ref git.Ref) Thing {
	switch {
	case ref.Under(git.Branches):
		return Branch
	case ref.Under(git.Tags):
		return Tag
	}
	return OtherRef
}

func (p *planner) planRefs(plan *Plan) {
	for _, ref := range differing(p.now.Refs, p.goal.Refs) {
		move, name := git.RefMove{Ref: ref, From: p.now.Refs[ref], To: p.goal.Refs[ref]}, text.Raw(ref.Short())
		plan.Refs = append(plan.Refs, move)
		action := Reset
		switch {
		case move.From == "":
			action = Restore
		case move.To == "":
			action = Remove
		case slices.Contains(p.report.Reverted, name):
			action = Revert
		}
		p.change(action, thingOf(ref), name)
	}
	plan.Symbolic = map[git.Ref]git.Ref{}
	for _, ref := range differing(p.now.Symbolic, p.goal.Symbolic) {
		plan.Symbolic[ref] = p.goal.Symbolic[ref]
		p.change(Reset, OtherRef, text.Raw(ref.Short()))
	}
}
