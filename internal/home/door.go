package home

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/userdir"
	"github.com/belay-run/belay/internal/worktree"
)

// Door returns a [salvage.Door], which saves a tree before it is changed, wired to the project's trash and journal.
// The caller sets its State.
func (h *Home) Door(settings *config.Config, scope salvage.Scope, why string) salvage.Door {
	return h.door(settings, scope, why, false)
}

// ClearingDoor is Door for a command that takes a task's work out of the tree. The journal says so, in case that is cut off halfway.
func (h *Home) ClearingDoor(settings *config.Config, scope salvage.Scope, why string) salvage.Door {
	return h.door(settings, scope, why, true)
}

func (h *Home) door(settings *config.Config, scope salvage.Scope, why string, clears bool) salvage.Door {
	return salvage.Door{
		Request: salvage.Request{Subject: "before " + why, MaxFile: settings.Salvage.MaxFile},
		Scope:   scope, Trash: salvage.NewTrash(h.Dir.TrashDir()),
		Record: func(saved salvage.Snapshot, givenUp []salvage.Gap) error {
			if len(givenUp) == 0 && !saved.Ref.Under(salvage.Recovered) {
				return nil
			}
			return h.Update(context.Background(), func(tx *store.Tx) (err error) {
				if len(givenUp) > 0 {
					err = tx.Record(journal.WorkGivenUp, scope.Task, journal.Detail{Message: "--force gave up " + salvage.DescribeGaps(givenUp)})
				}
				if err != nil || saved.Ref == "" {
					return err
				}
				message := fmt.Sprintf("saved to %s before %s", saved.Ref, why)
				return tx.Record(journal.WorkSaved, scope.Task, journal.Detail{Message: message, Ref: saved.Ref, Clears: clears})
			})
		},
	}
}

// Pool is the project's task worktrees.
func (h *Home) Pool(checkout *git.Repo, settings *config.Config) (worktree.Pool, error) {
	inside := h.Dir.Path("worktrees")
	former := func(root string) bool {
		return root == inside || userdir.Owner(root) == h.Dir.Root || filepath.Base(root) == userdir.NameFor(h.Dir.Root)
	}
	root, err := h.poolRoot(checkout, settings.Workspace.Root)
	if _, none := os.Stat(root); err == nil && none == nil && userdir.Owner(root) == "" {
		err = userdir.Claim(root, h.Dir.Root)
	}
	return worktree.Pool{Repo: checkout, Root: root, Project: h.Dir.Root, Former: former}, err
}

// poolRoot is the directory of the project's worktrees, where root is the setting workspace.root.
func (h *Home) poolRoot(checkout *git.Repo, root string) (string, error) {
	if root == "" {
		return h.Dir.Worktrees()
	}
	if rest, ok := strings.CutPrefix(root, "~/"); ok {
		root = filepath.Join(os.Getenv("HOME"), rest)
	} else if !filepath.IsAbs(root) {
		root = filepath.Join(h.Dir.Root, root)
	}
	if rel, err := filepath.Rel(string(checkout.Top), root); err == nil && filepath.IsLocal(rel) {
		return "", fault.Usage.Errorf("workspace.root is inside the repository; " +
			"name a directory outside it with: belay config set workspace.root DIR")
	}
	err := os.MkdirAll(root, 0o777)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return "", fault.Usage.Errorf("workspace.root: %w; correct it with: belay config set workspace.root DIR", err)
	}
	// Several projects may share one root.
	return filepath.Join(root, userdir.NameFor(h.Dir.Root)), nil
}

// Pushing returns the context to push under. It switches hooks off if a sandbox has worked on the project or is
// required, since the agent may have written a hook. A skipped pre-push hook gets a warning and an event.
func (h *Home) Pushing(ctx context.Context, settings *config.Config) (context.Context, error) {
	isolated, err := store.Read(ctx, h.Store, (*store.Tx).AnyIsolated)
	if err != nil || !isolated && settings.Executor.AllowHost {
		return ctx, err
	}
	ctx = git.WithoutHooks(ctx)
	repo, err := h.Dir.Repo(ctx)
	if err != nil || repo == nil {
		return ctx, err
	}
	hook, err := repo.Hook(ctx, "pre-push")
	if err != nil || hook == "" {
		return ctx, err
	}
	why := "a sandbox has worked on this project, and may have changed what the hook runs"
	if !isolated {
		why = "executor.allow_host is false"
	}
	message := fmt.Sprintf("the pre-push hook %s is skipped: %s; to have it run, push with git yourself", text.Path(hook), why)
	warn(ctx, message)
	return ctx, h.Record(ctx, journal.HookSkipped, 0, journal.Detail{Message: message})
}
