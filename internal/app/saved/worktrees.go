package saved

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/feature"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// Scope narrows an operation on worktrees. Its zero value is the whole project.
type Scope struct {
	Task    task.ID
	Role    task.Role
	Feature string
}

// Worktree is a directory that agents work in, and what only it has. A task
// that runs in place works in the project's own.
type Worktree struct {
	Path   string    `json:"path"`
	TaskID *task.ID  `json:"task_id"`
	Role   task.Role `json:"agent_role"`
	Branch string    `json:"branch"`
	Head   git.OID   `json:"head"`
	// Commits are those that Against lacks or, without it, the newest 200.
	Commits     []git.Commit `json:"commits"`
	Against     git.Ref      `json:"compared_with"`
	Uncommitted int          `json:"uncommitted_paths"`

	Feature string `json:"slice_id"`

	request salvage.Request
	scope   salvage.Scope
}

// Worktrees lists the worktrees in scope, with their unpushed commits. The
// whole project includes its features.
func (h Handler) Worktrees(ctx context.Context, scope Scope) (all []Worktree, err error) {
	if !slices.Contains([]task.Role{"", task.Architect, task.Coder, task.Reviewer, task.Gatekeeper}, scope.Role) {
		return nil, fault.Usage.Errorf("%q is no role; use architect, coder or reviewer", scope.Role)
	}
	all = []Worktree{}
	collect := func(_ feature.Feature, of *home.Home) error {
		if of == nil {
			return nil
		}
		own, err := Handler{app.New(of, h.Actor)}.ownWorktrees(ctx, scope.Task)
		all = append(all, slices.DeleteFunc(own, func(w Worktree) bool { return scope.Role != "" && w.Role != scope.Role })...)
		return err
	}
	if scope.Feature != "" {
		err = feature.In(ctx, h.Home.Dir, scope.Feature, collect)
	} else if err = collect(feature.Feature{}, h.Home); err == nil && scope.Task == 0 && h.Home.Dir.Feature() == "" {
		err = feature.Each(ctx, h.Home.Dir, collect)
	}
	return all, err
}

// ownWorktrees lists the project's directory and the places of its unfinished tasks, or only one task's.
func (h Handler) ownWorktrees(ctx context.Context, only task.ID) (all []Worktree, err error) {
	owners, err := store.Read(ctx, h.Home.Store, (*store.Tx).OpenTasks)
	if only != 0 && err == nil {
		owners = make([]*record.Task, 1)
		owners[0], err = h.Home.Task(ctx, only)
	} else if !slices.ContainsFunc(owners, func(t *record.Task) bool { return !t.Place.Isolation.Merges() }) {
		owners = slices.Insert(owners, 0, nil)
	}
	if err != nil {
		return nil, err
	}
	for _, owner := range owners {
		found, err := h.worktreesOf(ctx, owner)
		if err != nil {
			return all, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// worktreesOf reads where a task works or, for nil, the project's directory.
func (h Handler) worktreesOf(ctx context.Context, owner *record.Task) (all []Worktree, err error) {
	last, err := store.Read(ctx, h.Home.Store, (*store.Tx).LastRun)
	if err != nil || owner != nil && owner.Attempts == 0 {
		return nil, err
	}
	attempt, scope := &store.Attempt{}, salvage.Scope{Run: last.ID, Feature: h.Home.Dir.Feature()}
	if owner != nil {
		if attempt, err = store.Read(ctx, h.Home.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(owner.ID) }); err != nil {
			return nil, err
		}
		scope.Run, scope.Task, scope.Role = attempt.Run, owner.ID, attempt.Role
	}
	trees, err := h.treesOf(ctx, owner, attempt.Baseline)
	for _, request := range trees {
		state, base := request.State, ""
		w := Worktree{
			Path: string(state.Repo.Top), Role: cmp.Or(attempt.Role, task.Coder), Feature: scope.Feature,
			Branch: string(state.Branch), Head: state.Head, Uncommitted: len(state.Entries), request: request, scope: scope,
		}
		if owner != nil {
			w.TaskID, base = &owner.ID, cmp.Or(owner.Place.Home(), owner.Work.Branch)
			w.request.Loose = slices.Concat(request.Loose, owner.Work.Carry.Commits())
		}
		commits, against, err := salvage.Unpushed(ctx, state.Repo, state.Head, w.Branch, base)
		if err != nil {
			return nil, err
		}
		w.Commits, w.Against = append([]git.Commit{}, commits...), against
		all = append(all, w)
	}
	return all, err
}

func (h Handler) treesOf(ctx context.Context, owner *record.Task, baseline *donecheck.Baseline) ([]salvage.Request, error) {
	dir := h.Home.Dir.Root
	if owner != nil && owner.Place.Isolation.Merges() && baseline == nil {
		repo, err := h.Home.Dir.Checkout(ctx)
		if err != nil {
			return nil, err
		}
		branch, err := repo.Branch(ctx)
		if _, gone := os.Stat(string(owner.Place.Worktree) + "/.git"); gone == nil && owner.Place.Worktree != "" {
			dir = string(owner.Place.Worktree)
		} else if err == nil && branch != owner.Place.Branch {
			// Its branch is checked out nowhere, and is all that the task has.
			tip, err := repo.Resolve(ctx, string(git.BranchRef(owner.Place.Branch)))
			if tip == "" {
				return nil, err
			}
			return []salvage.Request{{State: &scan.State{Repo: repo, Head: tip, Branch: text.Raw(owner.Place.Branch)}}}, nil
		} else if err != nil {
			return nil, err
		}
	}
	reading, err := work.Read(ctx, dir, baseline, donecheck.Options{})
	return reading.Trees, err
}
