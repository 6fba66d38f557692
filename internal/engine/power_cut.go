package engine

import (
	"context"
	"errors"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/stalelock"
	"github.com/belay-run/belay/internal/vault"
)

// clearAfterPowerCut removes the locks and the half-added worktrees that git had when the machine last stopped, whichever command that hit.
func clearAfterPowerCut(ctx context.Context, h *home.Home, checkout *git.Repo) error {
	if checkout == nil {
		return nil
	}
	booted, err := proc.Booted()
	if err != nil {
		return err
	}
	if v := vault.Existing(checkout); v != nil {
		if _, err := stalelock.RemoveBefore(v.Repo, booted); err != nil {
			return err
		}
	}
	removed, err := stalelock.RemoveBefore(checkout, booted)
	if err := errors.Join(err, h.RecordUnlocked(ctx, removed)); err != nil {
		return err
	}
	return checkout.ForgetHalfAdded(booted)
}
