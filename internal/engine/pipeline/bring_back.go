package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// bringBack applies the work that was set aside while the task waited for a person. It runs after the baseline is
// taken, so that the work counts as the task's. What does not apply cleanly is left to the agent, who is told where it is.
func bringBack(ctx context.Context, a *attempt.Attempt) error {
	parked, branch := a.Task.Work.Parked, a.Task.Work.Aside
	if parked == nil || a.Row.Baseline == nil {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	if err := applyParked(ctx, a, parked); err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		a.Notef("its work on the branch %s could not be brought back, and is left to the agent: %s", branch, text.Line(cause, 300))
		return a.Home.Update(ctx, a.Change(func(t *record.Task) { t.Work.Parked, t.Work.Doubts = nil, []record.Doubt{record.NotBroughtBack} }))
	}
	a.BroughtBack = &git.Tip{Ref: git.BranchRef(branch), OID: parked.Tip}
	a.Result.Report = nil
	a.Notef("its work was brought back from the branch %s", branch)
	return a.Home.Update(ctx, a.Change(func(t *record.Task) { t.Work.Parked, t.Work.Aside = nil, "" }))
}

// applyParked picks the task's commits that the attempt's base lacks, and leaves the rest uncommitted as it was.
func applyParked(ctx context.Context, a *attempt.Attempt, parked *record.Parked) error {
	if a.Place.Executor != task.Host {
		return errors.New("the task goes on in a sandbox")
	}
	view, err := salvage.View(ctx, a.Repo)
	if err != nil {
		return err
	}
	lacking, err := view.Graph(ctx, git.Range{Tips: []git.OID{parked.Head}, Not: []git.OID{parked.Base, a.Base()}})
	if err != nil {
		return err
	}
	patch, err := uncommitted(ctx, view, parked)
	if err != nil {
		return err
	}
	commits := lacking.Names()
	slices.Reverse(commits)
	return a.Repo.Pick(ctx, commits, patch)
}

// uncommitted is the patch of what the task had left uncommitted. It leaves out the user's own edits to the same files.
func uncommitted(ctx context.Context, repo *git.Repo, parked *record.Parked) (patch string, err error) {
	from := parked.Head
	if parked.Tip == from {
		return "", nil
	}
	// The user may have committed between the task's last commit and the setting aside.
	if parents, err := repo.Graph(ctx, git.Range{Tips: []git.OID{parked.Tip}, Limit: 1}); err != nil {
		return "", err
	} else if len(parents[0].Parents) > 0 {
		from = parents[0].Parents[0]
	}
	deltas, err := repo.Deltas(ctx, from, parked.Tip)
	if err != nil {
		return "", err
	}
	paths := map[git.OID][]text.Raw{}
	for _, delta := range deltas {
		was := cmp.Or(parked.Origins[delta.Path], from)
		paths[was] = append(paths[was], delta.Path)
	}
	for was, some := range paths {
		part, err := repo.Patch(ctx, was, parked.Tip, some)
		if err != nil {
			return "", err
		}
		patch += part
	}
	return patch, nil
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
