package run

import (
	"context"
	"fmt"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// pushSaved publishes the new recovery refs, where the user has opted in.
func (a *attempt) pushSaved(ctx context.Context, refs ...salvage.Snapshot) error {
	for i := 0; a.settings.Salvage.Push && i < len(refs); i++ {
		saved := refs[i]
		where, pushErr := salvage.Push(ctx, saved.Repo, git.Tip{Ref: saved.Ref, OID: saved.Commit})
		err := a.Update(ctx, func(tx *store.Tx) error {
			if pushErr != nil {
				a.note(fmt.Sprintf("%s is only local (%v); try again with: belay salvage push", saved.Ref, pushErr))
				return a.flushNotes(tx)
			}
			return tx.Record(journal.WorkPushed, a.task.ID, journal.Detail{Message: "pushed " + where, Ref: saved.Ref})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// pushOwed publishes what a run's attempts saved, and the run was killed before it pushed.
func (r *runner) pushOwed(ctx context.Context, settings *config.Config, dead task.RunID) error {
	if !settings.Salvage.Push {
		return nil
	}
	owed, err := store.Read(ctx, r.Store, func(tx *store.Tx) ([]journal.Event, error) { return tx.SavedUnpushed(dead) })
	if err != nil || len(owed) == 0 {
		return err
	}
	repos, err := r.Repos(ctx)
	if err != nil {
		return err
	}
	for _, event := range owed {
		t, err := r.Task(ctx, *event.TaskID)
		if err != nil {
			return err
		}
		a := r.newAttempt(settings, t, &store.Attempt{})
		for _, repo := range repos {
			commit, err := repo.Resolve(ctx, string(event.Detail.Ref))
			if commit != "" {
				err = a.pushSaved(a.withoutUntrustedHooks(ctx), salvage.Snapshot{Repo: repo, Ref: event.Detail.Ref, Commit: commit})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
