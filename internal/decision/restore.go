package decision

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Restore puts a snapshot's changes back into the working tree: bytes, modes,
// links and what was staged. Without Force it overwrites no edit.
func (d Handler) Restore(ctx context.Context, saved salvage.Saved) (Done, error) {
	return d.idle(ctx, func() (Done, error) {
		manifest, err := salvage.Read(ctx, saved.Repo, saved.Commit)
		if err != nil {
			return Done{}, err
		}
		if len(manifest.Items) == 0 && len(manifest.Loose) > 0 {
			return Done{}, fault.Refused.Errorf("%s holds stashes or commits only; see how to get them with: belay salvage show %[1]s", saved.Ref)
		}
		if len(manifest.Items) == 0 {
			return Done{}, fault.Refused.Errorf("%s holds commits only; get them with: belay salvage restore %[1]s --branch NAME", saved.Ref)
		}
		now, err := scan.Read(ctx, saved.Repo, nil)
		if err != nil {
			return Done{}, err
		}
		plan, err := salvage.NewPlan(ctx, saved.Repo, now.Head)
		if err != nil {
			return Done{}, err
		}
		var overtaken []text.Raw
		for _, item := range manifest.Items {
			plan.Put(item)
			if held := plan.Holds(item.Path); held.Mode != "" && held != item.Head && held != item.Saved && item.Nested == nil {
				overtaken = append(overtaken, item.Path)
			}
		}
		clashes, err := editsInTheWay(ctx, plan, now, nil)
		if err != nil {
			return Done{}, err
		}
		if len(clashes) > 0 && !d.Force {
			return Done{}, fault.Refused.Errorf("nothing was changed: restoring would overwrite your edits to %s; "+
				"use --branch NAME, or --force to save them and overwrite", text.Names(clashes))
		}
		c, err := d.open(ctx, 0, now, salvage.Snapshot{}, purpose{text: "restoring " + saved.Commit.Short()}, plan.Paths())
		if err != nil {
			return Done{}, err
		}
		if err := c.Apply(ctx, plan); err != nil {
			return Done{}, interrupted(err, c)
		}
		crash.At(crash.SnapshotRestored)
		done := c.done(fmt.Sprintf("restored %s: %s", text.Count(len(plan.Steps), "path"), text.Names(plan.Paths())))
		if len(overtaken) > 0 {
			done.Message += "; other commits have changed " + text.Names(overtaken) + ", and the saved version lacks that: see git diff HEAD"
		}
		view, err := salvage.View(ctx, saved.Repo)
		if err != nil {
			return Done{}, err
		}
		lacking, err := view.Commits(ctx, git.Range{Tips: append(manifest.Loose, manifest.Head), Not: []git.OID{now.Head}})
		if err != nil {
			return Done{}, err
		}
		if len(lacking) > 0 {
			done.Message += "; the snapshot also holds commits that this branch lacks"
			done.Next = task.ShowSaved.With(string(saved.Ref))
		}
		if slices.ContainsFunc(lacking, func(c git.Commit) bool { return c.OID == manifest.Head }) {
			done.Next = task.BranchSaved.With(string(saved.Ref))
		}
		return d.restored(ctx, saved.Ref, manifest, done)
	})
}

// RestoreBranch makes a new branch of a snapshot, and leaves the tree alone.
func (d Handler) RestoreBranch(ctx context.Context, saved salvage.Saved, branch string) (Done, error) {
	if !saved.Repo.ValidBranch(ctx, branch) {
		return Done{}, fault.Usage.Errorf("%q is not a valid branch name", branch)
	}
	if taken, err := saved.Repo.Resolve(ctx, string(git.BranchRef(branch))); err != nil {
		return Done{}, err
	} else if taken != "" {
		return Done{}, fault.Refused.Errorf("the branch %s exists; choose another name", branch)
	}
	manifest, err := salvage.Read(ctx, saved.Repo, saved.Commit)
	if err != nil {
		return Done{}, err
	}
	if _, err := salvage.Branch(ctx, saved.Repo, manifest, manifest.Items, branch, "Uncommitted work from "+string(saved.Ref)); err != nil {
		return Done{}, err
	}
	done := Done{Message: "the snapshot is on the branch " + branch}
	if apart := manifest.BeyondOneCommit(); len(apart) > 0 {
		done.Message += "; a commit cannot hold all that was saved of " + text.Names(apart) + ": restore without --branch for that"
	}
	if len(manifest.Loose) > 0 {
		done.Message += fmt.Sprintf("; it also holds %s off that branch", text.Count(len(manifest.Loose), "stash or commit"))
		done.Next = task.ShowSaved.With(string(saved.Ref))
	}
	return d.restored(ctx, git.BranchRef(branch), manifest, done)
}

// restored records a restore. ref is the snapshot that is now in the tree, or the branch that was made of one.
func (d Handler) restored(ctx context.Context, ref git.Ref, manifest salvage.Manifest, done Done) (Done, error) {
	if len(manifest.Missing) > 0 {
		done.Message += "; INCOMPLETE: it lacks " + salvage.DescribeGaps(manifest.Missing)
	}
	return done, d.Home.Record(ctx, journal.WorkRestored, 0, journal.Detail{Message: done.Message, Ref: ref})
}
