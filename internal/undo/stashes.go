package undo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

func hasStash(list []git.Stash, stash git.Stash) bool {
	return slices.ContainsFunc(list, func(other git.Stash) bool { return other.OID == stash.OID })
}

// isTasks reports whether a stash was made on a task's own branch.
func isTasks(stash git.Stash) bool { return strings.Contains(stash.Subject, "n "+task.BranchPrefix) }

func (p *planner) takeBackStashes(context.Context) error {
	list := slices.DeleteFunc(slices.Clone(p.goal.Stashes), func(stash git.Stash) bool {
		isOwn := p.ownsShared() && !isTasks(stash) || p.span.isBelays() ||
			!p.onlyLosses && p.span.Branch != "" && strings.Contains(stash.Subject, "n "+p.span.Branch.Short()+":")
		return isOwn && p.span.touches(stashKey(stash.OID)) && hasStash(p.after.Stashes, stash) && !hasStash(p.before.Stashes, stash)
	})
	// Each stash goes back just above the one that was below it.
	at := len(list)
	for _, stash := range slices.Backward(p.before.Stashes) {
		if i := slices.IndexFunc(list, func(other git.Stash) bool { return other.OID == stash.OID }); i >= 0 {
			at = i
			continue
		}
		wanted, err := p.wantsBack(stash)
		if err != nil {
			return err
		} else if wanted {
			list = slices.Insert(list, at, stash)
		}
	}
	p.goal.Stashes = list
	return nil
}

// wantsBack reports whether a stash that is gone was dropped by the span.
func (p *planner) wantsBack(stash git.Stash) (bool, error) {
	if hasStash(p.after.Stashes, stash) || !p.span.touches(stashKey(stash.OID)) {
		return false, nil
	} else if p.ownsShared() {
		return true, nil
	}
	since, err := p.since()
	if err != nil || !hasStash(since.Stashes, stash) || isTasks(stash) || slices.Contains(p.span.Stashes, stash.OID) {
		return false, err
	}
	p.losses = append(p.losses, fmt.Sprintf("the stash %q was dropped", text.Line(stash.Subject, 60)))
	return true, nil
}

func (p *planner) planStashes(plan *Plan) {
	if slices.Equal(p.now.Stashes, p.goal.Stashes) {
		return
	}
	plan.Stashes = p.goal.Stashes
	for _, stash := range p.goal.Stashes {
		if !hasStash(p.now.Stashes, stash) {
			p.change(Restore, Stash, text.Raw(stash.Subject))
		}
	}
	for _, stash := range p.now.Stashes {
		if !hasStash(p.goal.Stashes, stash) {
			plan.Dropped = append(plan.Dropped, stash.OID)
			p.change(Remove, Stash, text.Raw(stash.Subject))
		}
	}
}
