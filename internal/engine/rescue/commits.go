package rescue

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
)

// findDropped lists the user's commits that HEAD had when the attempt began, and that no branch
// or remote has any more. A rebased one is not dropped. tip leads to them.
func findDropped(ctx context.Context, a *attempt.Attempt, start salvage.Snapshot) (tip git.OID, dropped []git.Commit, err error) {
	if start.Commit == "" {
		return "", nil, nil
	}
	now, err := a.Scan(ctx, start.Repo)
	if err != nil {
		return "", nil, err
	}
	// The agent may have had git delete the commits too.
	if start.Repo, err = salvage.View(ctx, start.Repo); err != nil {
		return "", nil, err
	}
	if tip, err = usersTip(ctx, a, start); err != nil {
		return "", nil, err
	}
	commits, err := start.Repo.Commits(ctx, git.Range{Tips: []git.OID{tip}, Not: []git.OID{now.Head}, NotBranches: true, NotRemotes: true})
	if err != nil || len(commits) == 0 {
		return "", nil, err
	}
	unapplied, err := start.Repo.Unapplied(ctx, now.Head, tip)
	return tip, slices.DeleteFunc(commits, func(c git.Commit) bool { return !slices.Contains(unapplied, c.OID) }), err
}

// usersTip is the starting HEAD, less the commits of the task's earlier attempts.
func usersTip(ctx context.Context, a *attempt.Attempt, start salvage.Snapshot) (git.OID, error) {
	if a.Row.Baseline == nil {
		before, err := salvage.Read(ctx, start.Repo, start.Commit)
		return before.Head, err
	}
	if head := a.Row.Baseline.Scan().Head; head != a.Base() {
		return start.Repo.MergeBase(ctx, head, a.Base())
	}
	return a.Base(), nil
}

// keepDropped saves what findDropped found.
func (r *Rescued) keepDropped(ctx context.Context, repo *git.Repo, tip git.OID, dropped []git.Commit) error {
	if len(dropped) == 0 {
		return nil
	}
	how := "git branch NAME " + string(tip)
	saved, err := r.keep(ctx, salvage.Snapshot{Repo: repo, Commit: tip, Clean: true})
	if err == nil {
		how = fmt.Sprintf("belay salvage restore %s --branch NAME", saved.Ref)
	}
	r.a.Notef("%s of yours, up to %s (%s), went missing from every branch; to get that work back: %s",
		text.Count(len(dropped), "commit"), dropped[0].OID.Short(), text.Line(dropped[0].Subject, 60), how)
	return err
}
