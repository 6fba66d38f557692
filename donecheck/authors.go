package donecheck

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/git"
)

// Authors sorts the commits that HEAD has gained by who made them. It is for belay's own packages.
type Authors struct {
	// Own are the attempt's, newest first. Pulled came from a remote, and Others are those that [Baseline.Disowning] named.
	Own, Pulled, Others []git.OID
	// Arrived says that the attempt switched to another branch, whose earlier commits are not its own.
	Arrived bool
}

// Mixed reports whether any commit is not the attempt's.
func (a Authors) Mixed() bool { return len(a.Pulled)+len(a.Others) > 0 || a.Arrived }

// Authors is for belay's own packages.
func (r *Report) Authors() Authors {
	if r == nil {
		return Authors{}
	}
	return r.authors
}

// Disowning returns a baseline that does not count the commits with these stamps
// as the attempt's, even after a rebase. It is for belay's own packages.
func (b *Baseline) Disowning(stamps []git.Stamp) *Baseline {
	disowning := *b
	disowning.found.Others = slices.Concat(b.found.Others, stamps)
	return &disowning
}

// sortByAuthor fills in the report's authors, and returns gained without the commits that are surely not the attempt's.
func (b *Baseline) sortByAuthor(ctx context.Context, rep *Report, gained history, m moves) (history, error) {
	rep.authors.Arrived = len(m.arrivals) > 0
	made := set(rep.made)
	allMade := !slices.ContainsFunc(gained.commits, func(c git.Commit) bool { return !made[c.OID] })
	if !b.found.Whole || allMade && len(b.found.Others) == 0 {
		rep.authors.Own = git.Names(gained.commits)
		return gained, nil
	}
	repo := rep.state.Repo
	onNoRemote := gained.Range
	onNoRemote.NotRemotes = true
	stamps, err := repo.Stamps(ctx, gained.Range)
	if err != nil {
		return gained, err
	}
	unpushed, err := repo.Commits(ctx, onNoRemote)
	if err != nil {
		return gained, err
	}
	// The commits of earlier attempts are not in this one's reflog, so only their stamps tell whose they are.
	sinceBaseline, err := repo.Commits(ctx, git.Between(b.found.State.Head, rep.state.Head))
	if err != nil {
		return gained, err
	}
	replayed, err := b.replayedOfOthers(ctx, rep, m)
	if err != nil {
		return gained, err
	}
	// Without a reflog nothing is known to be made here, and a commit that was pushed cannot be told from one that was pulled.
	logged := len(b.found.Reflog) > 0 || len(made) > 0
	local, recent := set(git.Names(unpushed)), set(git.Names(sinceBaseline))
	disowned := set(slices.Concat(b.found.Others, replayed))
	for _, commit := range git.Names(gained.commits) {
		list := &rep.authors.Own
		if logged && !made[commit] && !local[commit] && (recent[commit] || disowned[stamps[commit]]) {
			list = &rep.authors.Pulled
		} else if disowned[stamps[commit]] {
			list = &rep.authors.Others
		}
		*list = append(*list, commit)
	}
	gained.others = set(slices.Concat(rep.authors.Pulled, rep.authors.Others))
	return gained.dropOthers(), nil
}

// replayedOfOthers returns the stamps of the commits that the task started on, if a rebase has since replayed them unchanged.
func (b *Baseline) replayedOfOthers(ctx context.Context, rep *Report, m moves) ([]git.Stamp, error) {
	if !m.picked || m.edited {
		return nil, nil
	}
	stamps, err := rep.state.Repo.Stamps(ctx, git.Between(rep.state.Head, git.OID(b.Head)))
	return slices.Collect(maps.Values(stamps)), err
}
