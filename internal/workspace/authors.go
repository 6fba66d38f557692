package workspace

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// disownOthersCommits keeps the commits that others have added since the task's base from counting as the task's.
// With peopleCommit, that includes those which were made since the task's last attempt.
func disownOthersCommits(ctx context.Context, a *attempt.Attempt, peopleCommit bool) error {
	w, head := a.Task.Work, a.Row.Baseline.Scan().Head
	// What follows an approval is left out when that is delivered.
	if !peopleCommit || a.State().Approved() && !a.Row.Reopened() {
		head = w.Head
	}
	allOwn := w.Own == nil && (w.Commits > 0 || w.Head == w.Base)
	if !w.Open || w.Head == "" || w.Head == head && allOwn {
		return nil
	}
	return disown(ctx, a, w, head)
}

// disownCommitsAfterKill leaves out the commits that were made once the killed attempt's agent had stopped.
func disownCommitsAfterKill(ctx context.Context, a *attempt.Attempt) error {
	const recent = 1000
	if a.Row.Baseline == nil || a.Task.Wraps != nil {
		return nil
	}
	stopped := a.Repo.Trace().LastWritten()
	if a.Row.Phase != task.Working && a.Row.Carry != nil {
		stopped = a.Row.Carry.At
	}
	if stopped.Before(a.Row.Started) {
		return nil
	}
	moves, err := a.Repo.Reflog(ctx, recent)
	last := slices.IndexFunc(moves, func(m git.Move) bool { return m.Time <= stopped.Unix() })
	if err != nil || last <= 0 {
		return err
	}
	// The baseline has already disowned whatever in that range is not the task's. Any count but 0 makes the rest its own.
	left := record.Work{Base: a.Base(), Head: moves[last].To, Commits: 1, Carry: a.Row.Carry}
	return disown(ctx, a, left, moves[0].To)
}

// disown leaves out of the baseline the commits up to head that are not those of the work w. Commits in
// which a person has carried that work on stay in: a rebase, a squash, a new message, or a commit of what it left.
func disown(ctx context.Context, a *attempt.Attempt, w record.Work, head git.OID) error {
	before, err := a.Repo.Stamps(ctx, git.Between(w.Base, w.Head))
	if err != nil {
		return err
	}
	now, err := a.Repo.Stamps(ctx, git.Between(w.Base, head))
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
	carried, err := carryingOn(ctx, a.Repo, w, head, rewritten)
	if err != nil {
		return err
	}
	var others []git.Stamp
	for commit, stamp := range now {
		if !own[stamp] && !slices.Contains(carried, commit) {
			others = append(others, stamp)
		}
	}
	a.Row.Baseline = a.Row.Baseline.Disowning(others)
	return nil
}

// carryingOn lists the new, unpushed commits of head that change a path which w left uncommitted, or which one of its rewritten commits changed.
func carryingOn(ctx context.Context, repo *git.Repo, w record.Work, head git.OID, rewritten []git.OID) (commits []git.OID, err error) {
	added, err := repo.Commits(ctx, git.Range{Tips: []git.OID{head}, Not: []git.OID{w.Base, w.Head}, NotRemotes: true})
	if err != nil {
		return nil, err
	}
	changed, err := repo.ChangedBy(ctx, slices.Concat(rewritten, git.Names(added)))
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
