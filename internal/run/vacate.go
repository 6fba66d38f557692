package run

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/worktree"
)

// keepsWorktree reports whether the worktree holds something that the task's
// branch does not, or that a next attempt is about to go on with.
func (a *attempt) keepsWorktree(ctx context.Context, status task.Status) bool {
	report := a.result.Report
	switch {
	case status.Finished() || a.place.Worktree == "" || report == nil:
		return false
	case a.isolated():
		// The clone has the conversation and the held pushes.
		return report.Changed() || a.sandboxHoldsMore(a.place.Worktree)
	case report.Outstanding() || report.Branch != a.place.Branch:
		return report.Changed()
	case a.gate.State != nil && slices.ContainsFunc(a.gate.Held, func(p gate.HeldPush) bool { return p.Repo.CommonDir != a.repo.CommonDir }):
		return true
	case !report.Changed():
		return false
	case status == task.Pending || a.result.Reason == task.NeedsInput:
		return true
	}
	// A submodule's new commits are in this worktree alone.
	deltas, err := a.repo.Deltas(ctx, cmp.Or(a.place.Seen, git.OID(a.row.Baseline.Head)), git.OID(report.Head))
	return err != nil || slices.ContainsFunc(deltas, func(d git.Delta) bool { return d.New.Mode == git.ModeGitlink })
}

// vacate gives back a worktree or the project's directory, then deletes the
// task's branch if its target has all of it. A failure is noted, and loses nothing.
func (a *attempt) vacate(ctx context.Context, worktree string, trusted bool) {
	if worktree != "" && !a.recycle(ctx, worktree, trusted) {
		return
	}
	if a.place.Isolation == task.OwnBranch {
		if err := a.switchHome(ctx); err != nil {
			a.note(fmt.Sprintf("%s could not be checked out again: %v", a.place.Home(), err))
			return
		}
	}
	crash.At(crash.PlaceVacated)
	if a.task.Work.Open {
		return
	}
	gone, err := salvage.DropBranch(ctx, a.checkout, a.place.Branch, git.BranchRef(a.place.Target))
	if err != nil {
		a.note(fmt.Sprintf("the branch %s could not be deleted: %v", a.place.Branch, err))
	} else if !gone && a.task.Status == task.Done && a.place.Approved != "" {
		a.note(fmt.Sprintf("only %s was approved and merged; what came after it stays on the branch %s", a.place.Approved.Short(), a.place.Branch))
	}
}

// switchHome leaves the user on a branch that they have switched to meanwhile.
func (a *attempt) switchHome(ctx context.Context) error {
	branch, err := a.checkout.Branch(ctx)
	if report := a.result.Report; err != nil || branch != a.place.Branch && (report == nil || branch != report.Branch) {
		return err
	}
	return a.checkout.Switch(ctx, a.place.Home())
}

// recycle gives a worktree back to the pool. Only one that is trusted hands its caches on.
func (a *attempt) recycle(ctx context.Context, path string, trusted bool) bool {
	how := worktree.Release{
		Door: a.Door(a.settings, a.scope(), fmt.Sprintf("recycling the worktree of task %d", a.task.ID)),
		Task: a.task.ID, Caches: a.settings.Workspace.Caches, KeepCaches: trusted, First: clearBox(ctx, path),
	}
	if a.task.Status == task.Done {
		// What a done task leaves is its set-up's or its check's, and no work to recover.
		how.Door.On = salvage.Results + git.Ref(a.row.Key()+"-left")
	}
	err := a.poolOf(path).Release(ctx, path, how)
	if how.Door.Trash.Used() {
		a.note("ignored files from its worktree are kept for 30 days in " + string(how.Door.Trash))
	}
	if err != nil {
		a.note(fmt.Sprintf("its worktree %s is kept (%v); remove it with: belay worktree prune", path, err))
	}
	return err == nil
}

func (a *attempt) scope() salvage.Scope {
	return salvage.Scope{Run: a.row.Run, Feature: a.Dir.Feature(), Task: a.task.ID, Role: a.row.Role}
}
