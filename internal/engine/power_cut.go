package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/stalelock"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// recoverFromPowerCut mends what git had half written when the machine last stopped, whichever command that hit.
func recoverFromPowerCut(ctx context.Context, h *home.Home, settings *config.Config, checkout *git.Repo) error {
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
	if err := errors.Join(err, recordRemoved(ctx, h, removed), checkout.ForgetHalfAdded(booted)); err != nil {
		return err
	}
	begun, err := checkout.CheckoutsBefore(booted)
	for _, cut := range begun {
		door := h.Door(settings, salvage.Scope{Feature: h.Dir.Feature()}, "mending a checkout that a power cut had stopped")
		if err := door.MendCheckout(ctx, cut); err != nil {
			return fmt.Errorf("mend the checkout in %s that a power cut has stopped: %w", text.Path(string(cut.Repo.Top)), err)
		}
	}
	return err
}
