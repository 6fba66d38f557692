package run

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// peopleCommitHere reports whether the task works in the project's directory, where the user may commit between its attempts.
func (a *attempt) peopleCommitHere() bool {
	return a.place.Isolation != task.OwnWorktree && a.Session == nil
}

// disownOthersCommits keeps the commits that others have added since the task's base from counting as the task's.
func (a *attempt) disownOthersCommits(ctx context.Context) error {
	w, head := a.task.Work, a.row.Baseline.Scan().Head
	// What follows an approval is left out where that is delivered.
	approved := !a.row.Reopened && (a.place.Approved != "" || a.task.Gate != nil && a.task.Gate.Cleared)
	if approved || !a.peopleCommitHere() {
		head = w.Head
	}
	allOwn := w.Own == nil && (w.Commits > 0 || w.Head == w.Base)
	if !w.Open || w.Head == "" || w.Head == head && allOwn {
		return nil
	}
	return a.disown(ctx, w, head)
}

// disownCommitsAfterKill leaves out the commits that were made once the killed attempt's agent had stopped.
func (a *attempt) disownCommitsAfterKill(ctx context.Context) error {
	const recent = 1000
	if a.row.Baseline == nil || !a.peopleCommitHere() || a.task.Wraps != nil {
		return nil
	}
	// Once a commit is approved, belay's own merges follow it, and nothing else that follows it is delivered.
	if a.place.Approved != "" {
		return nil
	}
	stopped := a.repo.Trace().LastWritten()
	if a.row.Phase != task.Working && a.row.Carry != nil {
		stopped = a.row.Carry.At
	}
	if stopped.Before(a.row.Started) {
		return nil
	}
	moves, err := a.repo.Reflog(ctx, recent)
	last := slices.IndexFunc(moves, func(m git.Move) bool { return m.Time <= stopped.Unix() })
	if err != nil || last <= 0 {
		return err
	}
	// The baseline has disowned already whatever in that range is not the task's. Any count but 0 makes the rest its own.
	left := record.Work{Base: git.OID(a.row.Baseline.Head), Head: moves[last].To, Commits: 1, Carry: a.row.Carry}
	return a.disown(ctx, left, moves[0].To)
}

// disown leaves out of the baseline the commits up to head that are not those of the work w. Commits in
// which a person has carried that work on stay in: a rebase, a squash, a new message, or a commit of what it left.
func (a *attempt) disown(ctx context.Context, w record.Work, head git.OID) error {
	before, err := a.repo.Stamps(ctx, git.Between(w.Base, w.Head))
	if err != nil {
		return err
	}
	now, err := a.repo.Stamps(ctx, git.Between(w.Base, head))
	if err != nil {
		return err
	}
	present := slices.Collect(maps.Values(now))
	own := map[git.Stamp]bool{}
	var rewritten []git.OID
	for commit, stamp := range before {
		if w.Commits == 0 || !w.Owns(commit) {
			continue
		}
		own[stamp] = true
		if !slices.Contains(present, stamp) {
			rewritten = append(rewritten, commit)
		}
	}
	carried, err := a.carryingOn(ctx, w, head, rewritten)
	var others []git.Stamp
	for commit, stamp := range now {
		if !own[stamp] && !slices.Contains(carried, commit) {
			others = append(others, stamp)
		}
	}
	a.row.Baseline = a.row.Baseline.Disowning(others)
	return err
}

// carryingOn lists the new, unpushed commits of head that change a path which w left uncommitted, or which one of its rewritten commits changed.
func (a *attempt) carryingOn(ctx context.Context, w record.Work, head git.OID, rewritten []git.OID) (commits []git.OID, err error) {
	added, err := a.repo.Commits(ctx, git.Range{Tips: []git.OID{head}, Not: []git.OID{w.Base, w.Head}, NotRemotes: true})
	if err != nil {
		return nil, err
	}
	changed, err := a.repo.ChangedBy(ctx, slices.Concat(rewritten, git.Names(added)))
	if err != nil {
		return nil, err
	}
	paths := w.Paths()
	for _, commit := range rewritten {
		paths = append(paths, changed[commit]...)
	}
	for _, commit := range git.Names(added) {
		if slices.ContainsFunc(changed[commit], func(path text.Raw) bool { return slices.Contains(paths, path) }) {
			commits = append(commits, commit)
		}
	}
	return commits, nil
}

// without returns commits, less those in left.
func without(commits, left []git.OID) []git.OID {
	return slices.DeleteFunc(slices.Clone(commits), func(commit git.OID) bool { return slices.Contains(left, commit) })
}

// othersCommits are those on the task's branch that the user made or that were pulled.
func (a *attempt) othersCommits() []git.OID {
	authors := a.result.Report.Authors()
	return slices.Concat(authors.Pulled, authors.Others)
}
