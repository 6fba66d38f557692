package home

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/stalelock"
	"github.com/belay-run/belay/internal/text"
)

// MendCheckouts puts back the files of the checkouts that were cut off. A failure to do so only goes into the journal:
// the files then stay as they are, and the user's own git commands can put them back.
func (h *Home) MendCheckouts(ctx context.Context, settings *config.Config, checkout *git.Repo) error {
	if checkout == nil {
		return nil
	}
	return checkout.EachAbandonedCheckout(func(cut git.PendingCheckout) error {
		booted, err := proc.Booted()
		if err != nil {
			return err
		}
		removed, err := stalelock.RemoveSince(ctx, cut.Repo, cut.Began.Add(-time.Second))
		if err := errors.Join(err, h.RecordUnlocked(ctx, removed)); err != nil {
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

// RecordUnlocked records that git's locks were removed, if any were.
func (h *Home) RecordUnlocked(ctx context.Context, removed []string) error {
	if len(removed) == 0 {
		return nil
	}
	return h.Record(ctx, journal.LocksRemoved, 0, journal.Detail{Message: stalelock.Note(removed)})
}
