package undo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// why goes into the reflogs.
const why = "undo by belay"

// apply carries out the plan. Order: objects, git's files, working trees, refs, HEADs, stashes. Each step can be repeated.
func (plan *Plan) apply(ctx context.Context, v *vault.Vault, door salvage.Door) error {
	if err := plan.giveObjects(ctx, v); err != nil {
		return err
	}
	if err := plan.writeGitFiles(ctx, v); err != nil {
		return err
	}
	crash.At(crash.GitFilesUndone)
	// A worktree may lie inside another, so the ones that go or come back are first.
	for _, step := range []func(TreePlan, context.Context, *vault.Vault, salvage.Door) error{TreePlan.remake, TreePlan.writeFiles} {
		for _, part := range plan.Trees {
			if err := step(part, ctx, v, door); err != nil {
				return fmt.Errorf("%s: %w", text.Path(string(part.Top)), err)
			}
		}
	}
	crash.At(crash.FilesUndone)
	if err := plan.moveRefs(ctx, v.Source); err != nil {
		return err
	}
	crash.At(crash.RefsUndone)
	if err := plan.writeModuleRefs(ctx, v); err != nil {
		return err
	}
	for _, part := range plan.Trees {
		if err := part.finish(ctx, v); err != nil {
			return err
		}
	}
	if err := plan.eachSparse(ctx, v, true, (*git.Repo).ApplySparse); err != nil {
		return err
	}
	return plan.writeStashes(ctx, v.Source)
}

func (plan *Plan) giveObjects(ctx context.Context, v *vault.Vault) error {
	var needed []git.OID
	for _, move := range plan.Refs {
		needed = append(needed, move.To)
	}
	for _, stash := range plan.Stashes {
		needed = append(needed, stash.OID)
	}
	for _, part := range plan.Trees {
		needed = append(append(needed, part.Head), part.Loose...)
	}
	if err := v.Give(ctx, v.Source, needed...); err != nil {
		return err
	}
	return v.Mend(ctx, needed)
}

func (plan *Plan) writeGitFiles(ctx context.Context, v *vault.Vault) error {
	if err := plan.eachSparse(ctx, v, false, (*git.Repo).EndSparse); err != nil {
		return err
	}
	return plan.GitFiles.Write(ctx, v, string(v.Source.CommonDir))
}

// eachSparse calls do for each working tree whose sparse checkout the plan changes: to other patterns if it stays, or else to none.
func (plan *Plan) eachSparse(ctx context.Context, v *vault.Vault, stays bool, do func(*git.Repo, context.Context) error) error {
	linked, err := v.Source.Linked()
	for _, repo := range append(linked, v.Source) {
		for path, file := range plan.GitFiles {
			owner, name := repostate.SplitGitFile(path)
			if owner == repo.WorktreeName() && name == "info/sparse-checkout" && stays == (file.Kind != scan.Absent) {
				err = errors.Join(err, do(repo, ctx))
			}
		}
	}
	return err
}

func (part TreePlan) repo(v *vault.Vault) *git.Repo {
	return v.Source.WorktreeNamed(part.Name, part.Top)
}

// remake removes a worktree, or makes one again.
func (part TreePlan) remake(ctx context.Context, v *vault.Vault, door salvage.Door) error {
	repo := part.repo(v)
	if part.Rebuild != nil {
		return part.Rebuild.Rebuild(ctx, v, door.Trash)
	} else if !part.Remove {
		return nil
	}
	// It may hold caches, submodules and other things that no state has.
	if _, err := os.Lstat(string(part.Top)); err == nil {
		if err := door.Trash.In("worktrees").Stow(string(part.Top)); err != nil {
			return err
		}
	}
	if _, err := os.Lstat(string(repo.GitDir)); err == nil {
		return door.Trash.In(".git/worktrees").Stow(string(repo.GitDir))
	}
	return nil
}

func (part TreePlan) writeFiles(ctx context.Context, v *vault.Vault, door salvage.Door) error {
	if len(part.Reset)+len(part.Items) == 0 {
		return nil
	}
	repo := part.repo(v)
	files, err := salvage.NewPlan(ctx, repo, part.Head)
	if err != nil {
		return err
	}
	for _, path := range part.Reset {
		files.Reset(path)
	}
	for _, item := range part.Items {
		// A submodule needs its own git directory before its changes can go back.
		if files.Holds(item.Path).Mode == git.ModeGitlink && item.Nested != nil {
			if err := repostate.CheckOutSubmodules(ctx, repo, []text.Raw{item.Path}); err != nil {
				return err
			}
		}
		files.Set(item, part.KeepsFile[item.Path])
		files.MoveBranches(item.Path, part.BranchMoves[item.Path])
	}
	door.AlsoSaved, door.Trash = part.Saved, door.Trash.In(part.Name)
	if err := repostate.Apply(ctx, repo, files, door); err != nil {
		return err
	}
	return repostate.CheckOutSubmodules(ctx, repo, part.Reset)
}

// finish points HEAD, and sets the index's flags.
func (part TreePlan) finish(ctx context.Context, v *vault.Vault) error {
	if part.MovesHead {
		if err := part.repo(v).PointHead(ctx, part.Branch.Short(), part.Head); err != nil {
			return err
		}
	}
	return repostate.SetFlags(ctx, part.repo(v), part.NewFlags)
}

// moveRefs skips the refs that are where they go already, and fails if any other has moved.
func (plan *Plan) moveRefs(ctx context.Context, repo *git.Repo) error {
	refs, symbolic, err := repo.AllRefs(ctx)
	if err != nil {
		return err
	}
	// A name must be free before another can be made below it.
	var deletions, others []git.RefMove
	for ref, target := range plan.Symbolic {
		if target == "" && symbolic[ref] != "" {
			err = errors.Join(err, repo.DeleteSymbolic(ctx, ref))
		}
	}
	for _, move := range plan.Refs {
		if refs[move.Ref] != move.To && move.To == "" {
			deletions = append(deletions, move)
		} else if refs[move.Ref] != move.To {
			others = append(others, move)
		}
	}
	if err = errors.Join(err, repo.MoveRefs(ctx, deletions, why)); err != nil {
		return err
	}
	err = repo.MoveRefs(ctx, others, why)
	for ref, target := range plan.Symbolic {
		if target != "" {
			err = errors.Join(err, repo.PointRef(ctx, ref, target))
		}
	}
	return err
}

// writeStashes keeps on top any stash that the plan does not know.
func (plan *Plan) writeStashes(ctx context.Context, repo *git.Repo) error {
	if len(plan.Stashes)+len(plan.Dropped) == 0 {
		return nil
	}
	now, err := repo.Stashes(ctx)
	if err != nil {
		return err
	}
	list := slices.DeleteFunc(slices.Clone(now), func(stash git.Stash) bool {
		return hasStash(plan.Stashes, stash) || slices.Contains(plan.Dropped, stash.OID)
	})
	// The ref is there even if its log, which is the list, has been emptied.
	top, err := repo.Refs(ctx, git.StashRef)
	if err = errors.Join(err, repo.DeleteRefs(ctx, top)); err != nil {
		return err
	}
	crash.At(crash.StashesCleared)
	for _, stash := range slices.Backward(append(list, plan.Stashes...)) {
		if err := repo.StoreStash(ctx, stash); err != nil {
			return err
		}
	}
	return nil
}
