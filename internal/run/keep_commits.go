package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
)

// findDropped lists the user's commits that HEAD had when the attempt began,
// and that no branch or remote has any more. tip leads to them.
func (a *attempt) findDropped(ctx context.Context, start salvage.Snapshot) (tip git.OID, dropped []git.Commit, err error) {
	if start.Commit == "" {
		return "", nil, nil
	}
	now, err := a.stateOf(ctx, start.Repo)
	if err == nil {
		tip, err = a.usersTip(ctx, start)
	}
	if err == nil {
		dropped, err = droppedCommits(ctx, start.Repo, tip, now.Head)
	}
	return tip, dropped, err
}

// keepDropped saves what findDropped found.
func (a *attempt) keepDropped(ctx context.Context, k *kept, repo *git.Repo, tip git.OID, dropped []git.Commit) error {
	if len(dropped) == 0 {
		return nil
	}
	way := "git branch NAME " + string(tip)
	saved, err := a.keepOnRef(ctx, k, salvage.Snapshot{Repo: repo, Commit: tip, Clean: true})
	if err == nil {
		way = fmt.Sprintf("belay salvage restore %s --branch NAME", saved.Ref)
	}
	a.note(fmt.Sprintf("%s of yours, up to %s (%s), went missing from every branch; to get that work back: %s",
		text.Count(len(dropped), "commit"), dropped[0].OID.Short(), text.Line(dropped[0].Subject, 60), way))
	return err
}

// usersTip is the starting HEAD, less the commits of the task's earlier attempts.
func (a *attempt) usersTip(ctx context.Context, start salvage.Snapshot) (git.OID, error) {
	if b := a.row.Baseline; b != nil {
		if head := b.Scan().Head; string(head) != b.Head {
			return start.Repo.MergeBase(ctx, head, git.OID(b.Head))
		}
		return git.OID(b.Head), nil
	}
	before, err := salvage.Read(ctx, start.Repo, start.Commit)
	return before.Head, err
}

// droppedCommits lists those that only tip reaches. A rebased one is not dropped.
func droppedCommits(ctx context.Context, repo *git.Repo, tip, head git.OID) ([]git.Commit, error) {
	commits, err := repo.Commits(ctx, git.Range{Tips: []git.OID{tip}, Not: []git.OID{head}, NotBranches: true, NotRemotes: true})
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	unapplied, err := repo.Unapplied(ctx, head, tip)
	return slices.DeleteFunc(commits, func(c git.Commit) bool { return !slices.Contains(unapplied, c.OID) }), err
}
