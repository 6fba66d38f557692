package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/stalelock"
	"github.com/belay-run/belay/internal/text"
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
	if err := errors.Join(err, recordRemoved(ctx, h, removed)); err != nil {
		return err
	}
	return checkout.ForgetHalfAdded(booted)
}

// mendCheckouts puts back the files of the checkouts that a kill or a power cut has stopped. A failure only goes into the journal:
// the files then stay as they are, and the user's own git commands can put them back.
func mendCheckouts(ctx context.Context, h *home.Home, settings *config.Config, checkout *git.Repo) error {
	if checkout == nil {
		return nil
	}
	return checkout.EachAbandonedCheckout(func(cut git.PendingCheckout) error {
		booted, err := proc.Booted()
		if err != nil {
			return err
		}
		door := h.Door(settings, salvage.Scope{Feature: h.Dir.Feature()}, "mending a checkout that was cut off")
		mended, err := door.MendCheckout(ctx, cut, booted)
		message := "a checkout in " + text.Path(string(cut.Repo.Top)) + " was cut off"
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil:
			message += fmt.Sprintf(", and belay could not put its files back: %v; see them there with: git status", err)
		case len(mended) > 0:
			message += "; belay has put back " + text.Names(mended)
		default:
			return nil
		}
		return h.Record(ctx, journal.CheckoutCutOff, 0, journal.Detail{Message: message})
	})
}
