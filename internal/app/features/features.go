// Package features makes, lists and removes features.
package features

import (
	"context"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/feature"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct{ app.Base }

// Feature is a feature and how it stands.
type Feature struct {
	feature.Feature
	// State is "" for one that was never finished, or whose store is gone.
	State         app.State           `json:"state"`
	Tasks         map[task.Status]int `json:"tasks"`
	OpenDecisions int                 `json:"open_decisions"`
	Warnings      []string            `json:"warnings,omitempty"`
}

// List returns the project's features.
func (h Handler) List(ctx context.Context) ([]Feature, error) {
	all := []Feature{}
	err := feature.Each(ctx, h.Home.Dir, func(found feature.Feature, own *home.Home) error {
		all = append(all, Feature{Feature: found})
		if own == nil {
			return nil
		}
		f := &all[len(all)-1]
		return own.Store.View(ctx, func(tx *store.Tx) error { return f.read(tx, own.Dir) })
	})
	return all, err
}

func (f *Feature) read(tx *store.Tx, dir statedir.Dir) error {
	last, err := tx.LastRun()
	if err != nil {
		return err
	}
	if f.State, _, err = app.StateOf(dir, last); err != nil {
		return err
	}
	if f.Tasks, err = tx.CountTasks(); err != nil {
		return err
	}
	open, err := tx.OpenDecisions(0)
	f.OpenDecisions = len(open)
	return err
}
