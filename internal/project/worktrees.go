package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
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

	request salvage.Request
}

// Worktrees lists the worktrees in scope, with their unpushed commits.
func (p *Project) Worktrees(ctx context.Context, scope Scope) ([]Worktree, error) {
	if scope.Feature != "" {
		return nil, fault.NotFound.Errorf("the project has no feature called %q", scope.Feature)
	}
	var owner *task.Task
	var baseline *donecheck.Baseline
	err := p.home.Store.View(ctx, func(tx *store.Tx) (err error) {
		open, err := tx.OpenTasks()
		if len(open) > 0 {
			owner = open[0]
		}
		if scope.Task != 0 && err == nil {
			owner, err = tx.Task(scope.Task)
		}
		if owner == nil || err != nil {
			return err
		}
		attempt, err := tx.LastAttempt(owner.ID)
		if attempt != nil {
			baseline = attempt.Baseline
		}
		return err
	})
	worktrees := []Worktree{}
	if err != nil || scope.Role != "" && scope.Role != task.Coder || owner != nil && owner.Attempts == 0 {
		return worktrees, err
	}
	reading, err := work.Read(ctx, p.Root(), baseline, donecheck.Options{})
	if err != nil {
		return nil, err
	}
	for _, request := range reading.Trees {
		state, base := request.State, ""
		w := Worktree{Path: string(state.Repo.Top), Role: task.Coder, Branch: string(state.Branch), Head: state.Head, Uncommitted: len(state.Entries), request: request}
		if owner != nil {
			w.TaskID, base = &owner.ID, owner.Work.Branch
			w.request.Loose = slices.Concat(request.Loose, owner.Work.Carry.Commits())
		}
		commits, against, err := salvage.Unpushed(ctx, state.Repo, state.Head, w.Branch, base)
		if err != nil {
			return nil, err
		}
		w.Commits, w.Against = append([]git.Commit{}, commits...), against
		worktrees = append(worktrees, w)
	}
	return worktrees, nil
}

// Salvaged is one worktree's work on a recovery ref.
type Salvaged struct {
	Ref      git.Ref       `json:"ref"`
	Commit   git.OID       `json:"commit"`
	TaskID   *task.ID      `json:"task_id"`
	Complete bool          `json:"complete"`
	Missing  []salvage.Gap `json:"missing"`
	repo     *git.Repo
}

// SalvageNow puts whatever the worktrees in scope have that no remote has on
// recovery refs. It changes nothing else, so a task may call it too.
func (p *Project) SalvageNow(ctx context.Context, scope Scope) ([]Salvaged, error) {
	return p.salvage(ctx, scope, false)
}

func (p *Project) salvage(ctx context.Context, scope Scope, commitsOnly bool) ([]Salvaged, error) {
	settings, err := p.Config(ctx)
	if err != nil {
		return nil, err
	}
	if repos, err := p.home.Repos(ctx); err != nil {
		return nil, err
	} else if len(repos) == 0 {
		return nil, fault.Refused.Errorf("nothing can be saved: this is not a git repository; make it one with: git init")
	}
	worktrees, err := p.Worktrees(ctx, scope)
	if err != nil {
		return nil, err
	}
	last, err := store.Read(ctx, p.home.Store, (*store.Tx).LastRun)
	salvaged := []Salvaged{}
	for i := 0; err == nil && i < len(worktrees); i++ {
		w, where := worktrees[i], salvage.Scope{Run: last.ID}
		if w.TaskID != nil {
			where.Task = *w.TaskID
		}
		w.request.Subject, w.request.MaxFile = "saved on request", settings.Salvage.MaxFile
		saved := salvage.Snapshot{Repo: w.request.State.Repo, Commit: w.Head, Clean: true}
		if !commitsOnly {
			saved, err = salvage.Take(ctx, w.request)
		}
		if err != nil || saved.Clean && len(w.Commits) == 0 {
			continue
		}
		if saved, err = recoverOnce(ctx, saved, where); err == nil {
			salvaged = append(salvaged, Salvaged{saved.Ref, saved.Commit, w.TaskID, len(saved.Missing) == 0, append([]salvage.Gap{}, saved.Missing...), saved.Repo})
			err = p.home.Record(ctx, task.WorkSaved, where.Task, task.Detail{Message: "saved to " + string(saved.Ref), Ref: saved.Ref})
		}
	}
	return salvaged, err
}

// recoverOnce puts a snapshot on a recovery ref, unless one of the scope's
// newest has the same content, so that asking again adds nothing.
func recoverOnce(ctx context.Context, saved salvage.Snapshot, scope salvage.Scope) (salvage.Snapshot, error) {
	const newest = 3
	all, err := salvage.List(ctx, saved.Repo, salvage.Recovered+git.Ref(fmt.Sprintf("%d/", scope.Run)))
	if err != nil {
		return saved, err
	}
	all = slices.DeleteFunc(all, func(s salvage.Saved) bool { return *cmp.Or(s.TaskID, new(task.ID)) != scope.Task })
	manifest, err := salvage.Read(ctx, saved.Repo, saved.Commit)
	if err != nil {
		return saved, err
	}
	for _, earlier := range all[max(len(all)-newest, 0):] {
		held, err := salvage.Read(ctx, saved.Repo, earlier.Commit)
		if err != nil || reflect.DeepEqual(held, manifest) {
			saved.Commit, saved.Ref = earlier.Commit, earlier.Ref
			return saved, err
		}
	}
	return salvage.Recover(ctx, saved, scope)
}

// SalvageCommits puts the unpushed commits in scope on recovery refs, and
// pushes those. Uncommitted files, which may hold secrets, go only if asked for.
func (p *Project) SalvageCommits(ctx context.Context, scope Scope, uncommitted bool) ([]Pushed, error) {
	if _, err := p.settle(ctx); err != nil {
		return nil, err
	}
	salvaged, err := p.salvage(ctx, scope, !uncommitted)
	pushed := []Pushed{}
	for _, saved := range salvaged {
		one, pushErr := p.push(ctx, saved.repo, git.Tip{Ref: saved.Ref, OID: saved.Commit})
		pushed, err = append(pushed, one), errors.Join(err, pushErr)
	}
	return pushed, err
}
