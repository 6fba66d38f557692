package undo

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// planFiles lists the paths of a working tree that change.
func (p *planner) planFiles(ctx context.Context, part *TreePlan, t *tree) error {
	deltas, err := p.vault.Deltas(ctx, t.start.Head, part.Head)
	if err != nil || len(deltas) == 0 && t.known == nil {
		return err
	}
	from, fromErr := p.vault.Tree(ctx, t.start.Head)
	to, toErr := p.vault.Tree(ctx, part.Head)
	if err := errors.Join(fromErr, toErr, p.load(ctx, t)); err != nil {
		return err
	}
	paths := slices.AppendSeq(slices.Collect(maps.Keys(t.known)), maps.Keys(t.items))
	for _, delta := range deltas {
		paths = append(paths, delta.Path)
	}
	now, goal := side{items: t.known, head: from}, side{items: t.items, head: to}
	part.KeepsFile, part.Saved, part.BranchMoves = map[text.Raw]bool{}, map[text.Raw]bool{}, map[text.Raw][]git.RefMove{}
	paths = append(paths, p.removeCollisions(t, now, goal, paths)...)
	for _, path := range distinct(paths) {
		is, becomes := now.at(path), goal.at(path)
		// A file that no state has saved can only stay as it is.
		keepsFile := is.sameFile(becomes) && !p.needsOtherMode(t, path, is, becomes) || becomes.unsaved()
		if keepsFile && is.index == becomes.index {
			if is.head != becomes.head {
				part.Rebased = append(part.Rebased, path)
			}
			continue
		}
		// An ignored file in conflict goes to the trash, where the user can find it.
		part.Saved[path] = is.ignored && !is.unsaved() && !slices.Contains(p.report.Conflicts, p.shown(t, path))
		// A file that only the index loses, or that is right already, is not written again.
		if item, _ := becomes.item(path, becomes.index, becomes.head); becomes.clean && !keepsFile {
			part.Reset = append(part.Reset, path)
		} else {
			part.Items, part.KeepsFile[path] = append(part.Items, item), keepsFile
		}
		action := Restore
		if becomes.absent() && !keepsFile {
			action = Remove
		}
		p.change(action, File, p.shown(t, path))
		if becomes.nested != nil && !becomes.clean && !keepsFile {
			if err := p.planBranches(ctx, part, t, path, is); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeCollisions finds the files that the user has put where the plan needs a directory, or the other way round.
// They are conflicts. For --force, it takes them out of the goal, and returns them.
func (p *planner) removeCollisions(t *tree, now, goal side, paths []text.Raw) (removed []text.Raw) {
	isWritten := func(path text.Raw) bool { return !now.at(path).sameFile(goal.at(path)) }
	for _, path := range paths {
		for dir := text.Raw(filepath.Dir(string(path))); dir != "."; dir = text.Raw(filepath.Dir(string(dir))) {
			if above := goal.at(dir); above.absent() || above.nested != nil || goal.at(path).absent() || !isWritten(path) && !isWritten(dir) {
				continue
			}
			users := path
			if isWritten(path) {
				users = dir
			}
			goal.items[users], _ = version{}.item(users, staged{}, goal.head[users])
			removed = append(removed, users)
			p.conflict(p.shown(t, users))
		}
	}
	return removed
}

// needsOtherMode reports whether a committed file has other permissions on disk than it is to get. A commit does not record them.
func (p *planner) needsOtherMode(t *tree, path text.Raw, is, becomes version) bool {
	if !is.clean || becomes.clean || becomes.file.Kind != scan.Regular {
		return false
	}
	info, err := os.Lstat(filepath.Join(string(t.Top), string(path)))
	return err == nil && info.Mode().Perm() != becomes.file.Perm
}
