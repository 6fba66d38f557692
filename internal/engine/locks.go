package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/stalelock"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/vault"
)

// clearLocks removes the locks that a killed run has left. It pauses for one that a running git may hold.
func clearLocks(ctx context.Context, h *home.Home, checkout *git.Repo) (*task.Pause, error) {
	if checkout == nil {
		return nil, nil
	}
	if v := vault.Existing(checkout); v != nil {
		if err := v.ClearLocks(0); err != nil {
			return nil, err
		}
	}
	removed, err := stalelock.RemoveAll(ctx, checkout)
	if err := errors.Join(err, h.RecordUnlocked(ctx, removed)); err != nil {
		return nil, err
	}
	locks, err := checkout.Locks()
	if err != nil || len(locks) == 0 {
		return nil, err
	}
	return task.GitLocked.Pausef(0, "a run was killed, and a program that is still running may hold %s", strings.Join(locks, ", ")).
		Offer(task.Run.With().To("once that git or editor has finished")), nil
}

// clearAfterGit removes the locks that no process can hold, whichever git has left them, and mends the checkouts that were cut off.
func clearAfterGit(ctx context.Context, h *home.Home, settings *config.Config, checkout *git.Repo) error {
	if checkout == nil {
		return nil
	}
	removed, err := stalelock.RemoveAll(ctx, checkout)
	if err := errors.Join(err, h.RecordUnlocked(ctx, removed)); err != nil {
		return err
	}
	return h.MendCheckouts(ctx, settings, checkout)
}
