package pipeline

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// bringBack applies the work that was set aside while the task waited for a person. It runs after the baseline is
// taken, so that the work counts as the task's. What does not apply cleanly is left to the agent, who is told where it is.
func bringBack(ctx context.Context, a *attempt.Attempt) {
	w := a.Task.Work
	if !w.Parked || w.Aside == "" || a.Row.Baseline == nil || a.Place.Executor != task.Host {
		return
	}
	ctx = context.WithoutCancel(ctx)
	tip, err := a.Repo.Resolve(ctx, string(git.BranchRef(w.Aside)))
	if err == nil && tip == "" {
		return
	}
	if err == nil {
		err = pickAside(ctx, a.Repo, w, tip, a.Base())
	}
	if err != nil {
		a.Notef("its work on the branch %s could not be brought back, and is left to the agent: %s", w.Aside, text.Line(err.Error(), 300))
		return
	}
	a.BroughtBack, a.Result.Report = &git.Tip{Ref: git.BranchRef(w.Aside), OID: tip}, nil
	a.Notef("its work was brought back from the branch %s", w.Aside)
}

// dropAside deletes the branch that the attempt has brought work back from, unless somebody has checked it out or moved it.
// The vault has that branch, with the state before the attempt.
func dropAside(ctx context.Context, a *attempt.Attempt) error {
	aside := a.BroughtBack
	if aside == nil {
		return nil
	}
	trees, err := a.Run.Checkout.Worktrees(ctx)
	if err != nil || slices.ContainsFunc(trees, func(w git.Worktree) bool { return w.Branch == aside.Ref }) {
		return err
	}
	if tip, err := a.Run.Checkout.Resolve(ctx, string(aside.Ref)); err != nil || tip != aside.OID {
		return err
	}
	return a.Run.Checkout.DeleteRefs(ctx, []git.Tip{*aside})
}

// pickAside picks the commits that lead to tip and that head lacks. One after the task's last has what it had left uncommitted.
func pickAside(ctx context.Context, repo *git.Repo, w record.Work, tip, head git.OID) error {
	nodes, err := repo.Graph(ctx, git.Range{Tips: []git.OID{tip}, Not: []git.OID{w.Base, head}})
	if err != nil {
		return err
	}
	commits := nodes.Names()
	slices.Reverse(commits)
	var uncommitted git.OID
	if len(nodes) > 0 && slices.Equal(nodes[0].Parents, []git.OID{w.Head}) {
		commits, uncommitted = commits[:len(commits)-1], tip
	}
	return repo.Pick(ctx, head, commits, uncommitted)
}
