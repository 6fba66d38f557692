package donecheck

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// blameStrays finds the commits that the attempt made and the branch lacks.
func (b *Baseline) blameStrays(ctx context.Context, rep *Report, m moves, held []git.OID) error {
	if len(m.made) == 0 {
		return nil
	}
	now := rep.state
	places := m.left
	// A task that starts detached may end so, and a rebase is reported as itself.
	startedOnBranch := b.found.State.Branch != "" || b.carried().OnBranch
	if now.Branch == "" && startedOnBranch && now.Operation == "" {
		places = append(places, strayTip{Tip: now.Head})
	}
	unreported, seen := set(m.made), map[strayTip]bool{}
	for _, place := range slices.Backward(places) {
		if place.Branch != "" {
			// The branch as it is now: what was amended or deleted since is not on it.
			tip, err := now.Repo.Resolve(ctx, string(git.BranchRef(string(place.Branch))))
			if err != nil {
				return err
			}
			place.Tip = tip
		}
		if seen[place] {
			continue
		}
		seen[place] = true
		commits, err := undelivered(ctx, rep, place, held, startedOnBranch)
		if err != nil {
			return err
		}
		commits = slices.DeleteFunc(commits, func(c git.Commit) bool { return !unreported[c.OID] })
		if len(commits) > 0 {
			rep.strays = append(rep.strays, place)
		}
		for _, c := range commits {
			delete(unreported, c.OID)
			if rep.StrayCount++; rep.StrayCount <= MaxListed {
				rep.Stray = append(rep.Stray, Stray{Commit{string(c.OID), c.Subject}, string(place.Branch)})
			}
		}
	}
	return nil
}

// undelivered lists the commits at place whose changes reached neither HEAD
// nor a remote, by any of merge, rebase, cherry-pick and squash.
func undelivered(ctx context.Context, rep *Report, place strayTip, held []git.OID, startedOnBranch bool) ([]git.Commit, error) {
	now := rep.state
	g := git.Range{Tips: []git.OID{place.Tip}, Not: slices.Clone(held), NotRemotes: true}
	if place.Branch == "" && now.Branch == "" && place.Tip == now.Head && startedOnBranch && now.Operation == "" {
		g.NotBranches = true
		return now.Repo.Commits(ctx, g)
	}
	g.Not = append(g.Not, now.Head)
	commits, err := now.Repo.Commits(ctx, g)
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	if applied, err := contentApplied(ctx, now.Repo, now.Head, place.Tip); err != nil || applied {
		return nil, err
	}
	unapplied, err := now.Repo.Unapplied(ctx, now.Head, place.Tip)
	missing := set(unapplied)
	return slices.DeleteFunc(commits, func(c git.Commit) bool { return !missing[c.OID] }), err
}

// contentApplied reports whether every path that tip changed is the same in head.
func contentApplied(ctx context.Context, repo *git.Repo, head, tip git.OID) (bool, error) {
	fork, err := repo.MergeBase(ctx, head, tip)
	if err != nil {
		return false, err
	}
	changed, err := repo.Deltas(ctx, fork, tip)
	if err != nil {
		return false, err
	}
	different, err := repo.Deltas(ctx, head, tip)
	differs := make(map[text.Raw]bool, len(different))
	for _, delta := range different {
		differs[delta.Path] = true
	}
	return !slices.ContainsFunc(changed, func(d git.Delta) bool { return differs[d.Path] }), err
}
