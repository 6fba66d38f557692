package donecheck

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// squashDepth is how far below HEAD a squash merge is looked for.
const squashDepth = 50

// blameStrays finds the commits that the attempt made and the branch lacks.
func (b *Baseline) blameStrays(ctx context.Context, rep *Report, m moves, held []git.OID) error {
	if len(m.made) == 0 {
		return nil
	}
	now := rep.state
	places := m.left
	// A task that started detached may end detached, and an unfinished rebase is reported separately.
	startedOnBranch := b.found.State.Branch != "" || b.carried().OnBranch
	if now.Branch == "" && startedOnBranch && now.Operation == "" {
		places = append(places, strayTip{Tip: now.Head})
	}
	if len(places) == 0 {
		return nil
	}
	if now.Operation == "rebase" {
		// The commits that wait to be replayed are part of the rebase.
		waiting, err := now.Repo.OperationCommits(ctx)
		if err != nil {
			return err
		}
		held = slices.Concat(held, waiting)
	}
	branches, err := now.Repo.Refs(ctx, git.BranchRef(""))
	if err != nil {
		return err
	}
	unreported, seen := set(m.made), map[strayTip]bool{}
	for _, place := range slices.Backward(places) {
		if place.Branch != "" {
			place = currentTip(place, branches)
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
			rep.StrayCount++
			if rep.StrayCount <= MaxListed {
				rep.Stray = append(rep.Stray, Stray{Commit{string(c.OID), c.Subject}, string(place.Branch), string(m.madeIn[c.OID])})
			}
		}
	}
	return nil
}

// blameBranch sets OffBranch if the attempt has left the wanted branch for one that has other commits.
func (b *Baseline) blameBranch(ctx context.Context, rep *Report, wanted string) error {
	if wanted == "" || rep.Branch == "" || rep.Branch == wanted || len(rep.arrivals) == 0 {
		return nil
	}
	gained, err := rep.state.Repo.Commits(ctx, git.Between(git.OID(b.Head), rep.state.Head))
	rep.OffBranch = slices.ContainsFunc(gained, func(c git.Commit) bool { return slices.Contains(rep.arrivals, c.OID) })
	return err
}

// currentTip moves place to its branch's present tip, since commits that were amended or
// dropped are no longer on it. A branch that is gone may have been renamed.
func currentTip(place strayTip, branches []git.Tip) strayTip {
	i := slices.IndexFunc(branches, func(b git.Tip) bool { return b.Ref == git.BranchRef(string(place.Branch)) })
	if i < 0 {
		i = slices.IndexFunc(branches, func(b git.Tip) bool { return b.OID == place.Tip })
	}
	if i < 0 {
		return strayTip{Branch: place.Branch}
	}
	return strayTip{text.Raw(strings.TrimPrefix(string(branches[i].Ref), string(git.BranchRef("")))), branches[i].OID}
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
	if applied, err := squashed(ctx, rep, place.Tip); err != nil || applied {
		return nil, err
	}
	unapplied, err := now.Repo.Unapplied(ctx, now.Head, place.Tip)
	missing := set(unapplied)
	return slices.DeleteFunc(commits, func(c git.Commit) bool { return !missing[c.OID] }), err
}

// squashed reports whether every path that tip changed is the same in HEAD, or
// was in one of the attempt's newest commits there.
func squashed(ctx context.Context, rep *Report, tip git.OID) (bool, error) {
	repo, head := rep.state.Repo, rep.state.Head
	fork, err := repo.MergeBase(ctx, head, tip)
	if err != nil {
		return false, err
	}
	deltas, err := repo.Deltas(ctx, fork, tip)
	if err != nil {
		return false, err
	}
	changed := make(map[text.Raw]bool, len(deltas))
	for _, delta := range deltas {
		changed[delta.Path] = true
	}
	since, err := repo.Commits(ctx, git.Range{Tips: []git.OID{head}, Not: []git.OID{tip}, Limit: squashDepth})
	if err != nil {
		return false, err
	}
	candidates := []git.OID{head}
	for _, commit := range since {
		if commit.OID != head && slices.Contains(rep.made, commit.OID) {
			candidates = append(candidates, commit.OID)
		}
	}
	for _, candidate := range candidates {
		different, err := repo.Deltas(ctx, candidate, tip)
		if err != nil {
			return false, err
		}
		if !slices.ContainsFunc(different, func(d git.Delta) bool { return changed[d.Path] }) {
			return true, nil
		}
	}
	return false, nil
}
