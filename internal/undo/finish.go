package undo

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// Finish completes the operation that was cut off. It refuses to overwrite what the user has changed since, unless Force is set.
func (o Operation) Finish(ctx context.Context) (*Result, error) {
	var p pending
	if _, err := vault.Read(o.Vault, pendingFile, &p); err != nil {
		return nil, err
	}
	began, err := repostate.Read(ctx, o.Vault, p.Span.Before)
	if err != nil {
		return nil, err
	}
	now, err := repostate.Take(ctx, o.Vault, repostate.Request{
		Limits: o.Limits, Subject: "before " + p.Span.Name() + " was finished", Own: []text.Raw{p.Span.Tree}, Since: began,
	})
	if err != nil {
		return nil, err
	}
	conflicts, err := p.Plan.catchUp(ctx, o.Vault, began, now)
	if err != nil {
		return nil, err
	}
	p.Plan.Report.Conflicts = distinct(append(p.Plan.Report.Conflicts, conflicts...))
	if len(conflicts) > 0 && !o.Force {
		return &Result{Report: p.Plan.Report, Span: p.Span}, fmt.Errorf("%s was cut off, and is not finished: %w", p.Span.Name(), conflictError(conflicts))
	} else if o.DryRun {
		return &Result{Report: p.Plan.Report, Span: p.Span}, nil
	}
	saved, err := o.saveOverwritten(ctx, now, conflicts)
	if err != nil {
		return nil, err
	}
	p.Saved, p.Force = append(p.Saved, saved...), p.Force || o.Force
	return o.carryOut(ctx, p, salvage.NewTrash(o.Vault.TrashDir()))
}

// catchUp lists what is neither as the plan found it nor as it will leave it. It has the plan start from there, for --force.
func (plan *Plan) catchUp(ctx context.Context, v *vault.Vault, began, now *repostate.State) (conflicts []text.Raw, err error) {
	for i, move := range plan.Refs {
		if tip := now.Refs[move.Ref]; tip != move.From && tip != move.To {
			conflicts, plan.Refs[i].From = append(conflicts, text.Raw(move.Ref.Short())), tip
		}
	}
	for path, goal := range plan.GitFiles {
		if file := now.GitFiles[path]; file != began.GitFiles[path] && file != goal && file.Kind != scan.Absent {
			conflicts = append(conflicts, ".git/"+path)
		}
	}
	for _, part := range plan.Trees {
		was, is := cmp.Or(began.Worktree(part.Name), part.Rebuild), now.Worktree(part.Name)
		if was == nil || is == nil || was.Content == nil || is.Content == nil {
			continue
		}
		edited, err := part.editedSince(ctx, v, was, is)
		if err != nil {
			return nil, err
		}
		for _, path := range edited {
			delete(part.Saved, path)
		}
		conflicts = append(conflicts, edited...)
	}
	return conflicts, nil
}

// editedSince lists the planned paths that hold something new. A file that is missing or clean holds nothing.
func (part TreePlan) editedSince(ctx context.Context, v *vault.Vault, was, is *repostate.Worktree) (edited []text.Raw, err error) {
	var then, now side
	goal := side{items: map[text.Raw]salvage.Item{}}
	for _, item := range part.Items {
		goal.items[item.Path] = item
	}
	paths := slices.AppendSeq(slices.Clone(part.Reset), maps.Keys(goal.items))
	if err := git.Together(
		func() (err error) { then.items, _, err = was.Items(ctx, v); return err },
		func() (err error) { now.items, _, err = is.Items(ctx, v); return err },
		func() (err error) { then.head, err = v.FilesAt(ctx, was.Head, paths); return err },
		func() (err error) { goal.head, err = v.FilesAt(ctx, part.Head, paths); return err },
	); err != nil {
		return nil, err
	}
	for _, path := range paths {
		file := now.at(path)
		if !file.absent() && !part.KeepsFile[path] && !file.sameFile(then.at(path)) && !file.sameFile(goal.at(path)) {
			edited = append(edited, path)
		}
	}
	return edited, nil
}

// touched returns the sorted keys of all that the plan changes.
func (plan *Plan) touched() (keys []text.Raw) {
	for _, move := range plan.Refs {
		keys = append(keys, refKey(move.Ref))
	}
	for _, stash := range plan.Stashes {
		keys = append(keys, stashKey(stash.OID))
	}
	for _, stash := range plan.Dropped {
		keys = append(keys, stashKey(stash))
	}
	for path := range plan.GitFiles {
		keys = append(keys, gitFileKey(path))
	}
	for _, part := range plan.Trees {
		keys = append(keys, worktreeKey(part.Name))
		for _, path := range slices.Concat(part.Reset, part.Rebased) {
			keys = append(keys, PathKey(part.Name, path))
		}
		for _, item := range part.Items {
			keys = append(keys, PathKey(part.Name, item.Path))
		}
	}
	return distinct(keys)
}
