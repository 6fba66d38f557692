// Package saved lists, restores and pushes saved work, and answers the decisions about it.
package saved

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct{ app.Base }

// List lists the recovery refs and, with all, the other snapshots too.
func (h Handler) List(ctx context.Context, all bool) ([]salvage.Saved, error) {
	if all {
		return h.Home.Saved(ctx, salvage.Recovered, salvage.Starts, salvage.Checkpoints, salvage.Results, salvage.Conversations)
	}
	return h.Home.Saved(ctx, salvage.Recovered)
}

// Find finds a snapshot by its ref, the end of its ref, or the start of its commit.
func (h Handler) Find(ctx context.Context, name string) (salvage.Saved, error) {
	all, err := h.List(ctx, true)
	if err != nil {
		return salvage.Saved{}, err
	}
	matches := slices.DeleteFunc(all, func(s salvage.Saved) bool {
		return !strings.HasSuffix("/"+string(s.Ref), "/"+name) && (len(name) < 6 || !strings.HasPrefix(string(s.Commit), name))
	})
	// A recovery ref often names the same commit as the checkpoint that it came from.
	if recovered := slices.DeleteFunc(slices.Clone(matches), func(s salvage.Saved) bool { return !s.Ref.Under(salvage.Recovered) }); len(recovered) > 0 {
		matches = recovered
	}
	switch len(matches) {
	case 0:
		return salvage.Saved{}, fault.NotFound.Errorf("no saved work is called %q; "+
			"give a ref or at least 6 digits of its commit, and see them all with: belay salvage list", name)
	case 1:
		return matches[0], nil
	}
	return salvage.Saved{}, fault.Usage.Errorf("%q could be %s in %s or %s in %s; give the whole ref or the commit",
		name, matches[0].Ref, matches[0].Dir, matches[1].Ref, matches[1].Dir)
}

// Pushed is what became of one recovery ref that was to be pushed.
type Pushed struct {
	Ref git.Ref `json:"ref"`
	// Branch is the remote's copy, as in "origin/belay/recovered/...".
	Branch string `json:"branch,omitempty"`
	Error  string `json:"error,omitempty"`
}

// Push publishes one recovery ref or, with "", all. A failure is in its
// entry, and leaves the local ref alone.
func (h Handler) Push(ctx context.Context, name string) ([]Pushed, error) {
	if _, err := h.BeginChange(ctx); err != nil {
		return nil, err
	}
	saved, err := h.List(ctx, false)
	if name != "" && err == nil {
		saved = make([]salvage.Saved, 1)
		saved[0], err = h.findRecovered(ctx, name)
	}
	pushed := []Pushed{}
	if err != nil {
		return pushed, err
	}
	for _, s := range saved {
		one, err := h.push(ctx, s.Repo, git.Tip{Ref: s.Ref, OID: s.Commit})
		pushed = append(pushed, one)
		if err != nil {
			return pushed, err
		}
	}
	return pushed, nil
}

func (h Handler) push(ctx context.Context, repo *git.Repo, tip git.Tip) (Pushed, error) {
	settings, err := h.Home.Config(ctx)
	if err == nil {
		ctx, err = h.Home.Pushing(ctx, settings)
	}
	if err != nil {
		return Pushed{}, err
	}
	branch, err := salvage.Push(ctx, repo, tip)
	if err != nil {
		return Pushed{Ref: tip.Ref, Error: err.Error()}, nil //nolint:nilerr // It is reported in the entry.
	}
	return Pushed{Ref: tip.Ref, Branch: branch}, h.Home.Record(ctx, journal.WorkPushed, 0, journal.Detail{Message: "pushed " + branch, Ref: tip.Ref})
}

func (h Handler) findRecovered(ctx context.Context, name string) (salvage.Saved, error) {
	saved, err := h.Find(ctx, name)
	if err == nil && !saved.Ref.Under(salvage.Recovered) {
		err = fault.Refused.Errorf("%s is not a recovery ref; see those with: belay salvage list", saved.Ref)
	}
	return saved, err
}

// Drop deletes a recovery ref that no open decision needs.
func (h Handler) Drop(ctx context.Context, name string) (salvage.Saved, error) {
	if _, err := h.BeginChange(ctx); err != nil {
		return salvage.Saved{}, err
	}
	saved, err := h.findRecovered(ctx, name)
	if err != nil {
		return saved, err
	}
	err = h.Home.Update(ctx, func(tx *store.Tx) error {
		open, err := tx.OpenDecisions(0)
		if i := slices.IndexFunc(open, func(d *record.Decision) bool { return d.Ref == saved.Ref }); i >= 0 {
			return fault.Refused.Errorf("decision %d is about that work; answer it first: belay decision show %[1]d", open[i].ID)
		}
		if err == nil && saved.TaskID != nil {
			_, err = tx.ChangeTask(*saved.TaskID, func(t *record.Task) {
				if t.Work.Saved == saved.Ref {
					t.Work.Saved = ""
				}
			})
		}
		if err != nil && fault.KindOf(err) != fault.NotFound {
			return err
		}
		return tx.Record(journal.WorkDropped, 0, journal.Detail{Message: fmt.Sprintf("dropped %s (was %s)", saved.Ref, saved.Commit), Ref: saved.Ref})
	})
	if err != nil {
		return saved, err
	}
	crash.At(crash.DropRecorded)
	return saved, salvage.Drop(ctx, saved.Repo, git.Tip{Ref: saved.Ref, OID: saved.Commit})
}
