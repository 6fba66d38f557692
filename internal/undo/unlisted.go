package undo

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
)

// An agent that removes .git/worktrees leaves directories that git no longer lists, so the state after its span has nothing of them.

// reconnect registers the worktrees that plan makes again and whose directories are still there.
// It overwrites no file. A new plan can then see what has become of theirs.
func (plan *Plan) reconnect(ctx context.Context, o Operation, trash salvage.Trash) (changes []Change, err error) {
	for _, part := range plan.Trees {
		if part.Rebuild == nil || !isLeftOver(part.repo(o.Vault), o.Spans[len(o.Spans)-1].lastSeen()) {
			continue
		}
		if err := part.Rebuild.Rebuild(ctx, o.Vault, trash); err != nil {
			return changes, err
		}
		changes = append(changes, Change{Restore, Worktree, part.Top})
	}
	return changes, nil
}

// isLeftOver reports whether a worktree's directory is still the one that the agent left, and not another that has been put in its place.
func isLeftOver(repo *git.Repo, stopped time.Time) bool {
	changed, err := salvage.Changed(string(repo.Top))
	return err == nil && (!changed.After(stopped) || repo.NamesGitDir())
}

// takeBackUnlisting deals with a worktree that git has again after the span made it forget. Its present files stand for those after the span.
func (p *planner) takeBackUnlisting(ctx context.Context, t *tree, before *repostate.Worktree) error {
	if t.rebuilt || t.Content == nil || t.start.Top != before.Top || t.start.Head != before.Head || p.span.isBelays() {
		return nil
	}
	if t.Branch == "" {
		t.Branch = before.Branch
	}
	t.unlistedBy = p.span
	late, err := lateFiles(ctx, p.vault, before, &t.start, p.span.lastSeen())
	p.span.Late = distinct(append(p.span.Late, late...))
	return err
}

// takeBackStrays removes the worktrees that were added beside the repository during the span, and that git has forgotten.
// No state has their files, so one stays if anything has been done in it since its checkout.
func (p *planner) takeBackStrays() {
	// A file's time can lag behind the clock.
	const lag, checkout = 20 * time.Millisecond, 5 * time.Second
	if !p.owns(p.span.Tree) || p.span.isBelays() {
		return
	}
	for _, stray := range p.vault.Source.Strays() {
		name := stray.WorktreeName()
		link, err := os.Lstat(stray.Path(".git"))
		known := slices.ContainsFunc(p.before.Worktrees, func(w repostate.Worktree) bool { return w.Name == name || w.Top == stray.Top })
		if err != nil || known || p.trees[name] != nil || link.ModTime().Before(p.span.Began.Add(-lag)) {
			continue
		}
		if changedAfter(stray, slices.MinFunc([]time.Time{link.ModTime().Add(checkout), p.span.lastSeen()}, time.Time.Compare)) {
			continue
		}
		p.trees[name] = newTree(repostate.Worktree{Name: name, Top: stray.Top, Content: &repostate.Content{}})
		p.trees[name].removed = true
	}
}

// changedAfter reports whether anything in a working tree may have changed after a time.
func changedAfter(repo *git.Repo, end time.Time) (changed bool) {
	err := filepath.WalkDir(string(repo.Top), func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		when, err := salvage.Changed(path)
		changed = changed || when.After(end)
		return err
	})
	return changed || err != nil
}
