package rescue

import (
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/vault"
	"github.com/belay-run/belay/internal/workspace"
)

// Push publishes a task's recovery refs, where the user has opted in with salvage.push. A push that fails is noted on the task.
func Push(ctx context.Context, h *home.Home, settings *config.Config, t *record.Task, refs ...salvage.Snapshot) error {
	if !settings.Salvage.Push {
		return nil
	}
	ctx = workspace.WithoutUntrustedHooks(ctx, t.Place, settings)
	for _, saved := range refs {
		where, pushErr := "", refuseStopped(ctx, h, saved)
		if pushErr == nil {
			where, pushErr = salvage.Push(ctx, saved.Repo, git.Tip{Ref: saved.Ref, OID: saved.Commit})
		}
		err := h.Update(ctx, func(tx *store.Tx) error {
			if pushErr != nil {
				note := fmt.Sprintf("%s is only local (%v); try again with: belay salvage push", saved.Ref, pushErr)
				return tx.Note(t.ID, settings.Masker().Mask(note))
			}
			return tx.Record(journal.WorkPushed, t.ID, journal.Detail{Message: "pushed " + where, Ref: saved.Ref})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// refuseStopped returns an error if saved work builds on a commit that a guard keeps back.
func refuseStopped(ctx context.Context, h *home.Home, saved salvage.Snapshot) error {
	ledger, err := h.Approvals(ctx, saved.Repo)
	if err != nil {
		return err
	}
	stops, _, err := ledger.Stops(0)
	if err != nil || len(stops) == 0 {
		return err
	}
	v, err := vault.Of(ctx, saved.Repo)
	if err != nil {
		return err
	}
	commits, err := v.View(saved.Repo).Commits(ctx, git.Range{Tips: []git.OID{saved.Commit}, NotRemotes: true})
	for _, commit := range commits {
		if stop, stopped := stops[commit.OID]; stopped {
			return fmt.Errorf("the %s guard stopped its commit %s", stop.Guard, commit.OID.Short())
		}
	}
	return err
}

// PushOwed publishes what a run's attempts saved, if the run was killed before it pushed that.
func PushOwed(ctx context.Context, h *home.Home, settings *config.Config, dead task.RunID) error {
	if !settings.Salvage.Push {
		return nil
	}
	owed, err := store.Read(ctx, h.Store, func(tx *store.Tx) ([]journal.Event, error) { return tx.SavedUnpushed(dead) })
	if err != nil || len(owed) == 0 {
		return err
	}
	repos, err := h.Repos(ctx)
	if err != nil {
		return err
	}
	for _, event := range owed {
		t, err := h.Task(ctx, *event.TaskID)
		if err != nil {
			return err
		}
		for _, repo := range repos {
			commit, err := salvage.Resolve(ctx, repo, event.Detail.Ref)
			if commit != "" {
				err = Push(ctx, h, settings, t, salvage.Snapshot{Repo: repo, Ref: event.Detail.Ref, Commit: commit})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
