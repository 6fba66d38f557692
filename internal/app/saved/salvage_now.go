package saved

import (
	"context"
	"errors"
	"reflect"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/vault"
)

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
func (h Handler) SalvageNow(ctx context.Context, scope Scope) ([]Salvaged, error) {
	return h.salvage(ctx, scope, false)
}

func (h Handler) salvage(ctx context.Context, scope Scope, commitsOnly bool) ([]Salvaged, error) {
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return nil, err
	}
	if repos, err := h.Home.Repos(ctx); err != nil {
		return nil, err
	} else if len(repos) == 0 {
		return nil, fault.Refused.Errorf("nothing can be saved: this is not a git repository; make it one with: git init")
	}
	worktrees, err := h.Worktrees(ctx, scope)
	if err != nil {
		return nil, err
	}
	salvaged := []Salvaged{}
	for _, w := range worktrees {
		w.request.Subject, w.request.MaxFile = "saved on request", settings.Salvage.MaxFile
		saved, err := w.save(ctx, commitsOnly)
		if err != nil {
			return salvaged, err
		}
		if saved.Ref == "" {
			continue
		}
		crash.At(crash.SavedOnRequest)
		missing := append([]salvage.Gap{}, saved.Missing...)
		salvaged = append(salvaged, Salvaged{saved.Ref, saved.Commit, w.TaskID, len(missing) == 0, missing, saved.Repo})
		if w.scope.Feature != h.Home.Dir.Feature() {
			w.scope.Task = 0 // That id is the feature's own.
		}
		detail := journal.Detail{Message: "saved to " + string(saved.Ref), Ref: saved.Ref}
		if err := h.Home.Record(ctx, journal.WorkSaved, w.scope.Task, detail); err != nil {
			return salvaged, err
		}
	}
	return salvaged, nil
}

// save puts a worktree's work on a recovery ref. The snapshot has no ref if there is no such work.
func (w Worktree) save(ctx context.Context, commitsOnly bool) (salvage.Snapshot, error) {
	saved := salvage.Snapshot{Repo: w.request.State.Repo, Commit: w.Head, Clean: true}
	v, err := vault.Of(ctx, saved.Repo)
	if err != nil {
		return saved, err
	}
	if !commitsOnly {
		if v.ReadOnly() {
			return salvage.Deposit(ctx, v, w.request, w.scope, len(w.Commits) > 0)
		}
		saved, err = salvage.Take(ctx, w.request)
	}
	if err != nil || saved.Clean && len(w.Commits) == 0 {
		return saved, err
	}
	return recoverOnce(ctx, saved, w.scope)
}

// recoverOnce puts a snapshot on a recovery ref, unless one of the scope's
// newest has the same content, so that asking again adds nothing.
func recoverOnce(ctx context.Context, saved salvage.Snapshot, scope salvage.Scope) (salvage.Snapshot, error) {
	const newest = 3
	all, err := salvage.List(ctx, saved.Repo, scope.Refs())
	if err != nil {
		return saved, err
	}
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
func (h Handler) SalvageCommits(ctx context.Context, scope Scope, uncommitted bool) ([]Pushed, error) {
	if _, err := h.BeginChange(ctx); err != nil {
		return nil, err
	}
	salvaged, err := h.salvage(ctx, scope, !uncommitted)
	pushed := []Pushed{}
	for _, saved := range salvaged {
		one, pushErr := h.push(ctx, saved.repo, git.Tip{Ref: saved.Ref, OID: saved.Commit})
		pushed = append(pushed, one)
		err = errors.Join(err, pushErr)
	}
	return pushed, err
}
