package saved

import (
	"context"
	"io"

	"github.com/belay-run/belay/internal/decision"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/vault"
)

// Decisions lists the open decisions.
func (h Handler) Decisions(ctx context.Context) ([]*record.Decision, error) {
	return store.Read(ctx, h.Home.Store, func(tx *store.Tx) ([]*record.Decision, error) { return tx.OpenDecisions(0) })
}

// Decision returns one decision, open or answered.
func (h Handler) Decision(ctx context.Context, id task.DecisionID) (*record.Decision, error) {
	return decision.Find(ctx, h.Home, id)
}

// WriteDecisionDiff writes the changes that a decision is about.
func (h Handler) WriteDecisionDiff(ctx context.Context, w io.Writer, d *record.Decision) error {
	if d.Kind == task.Destroyed && !d.LostRepository() {
		v, err := vault.Near(ctx, h.Home.Dir.Root)
		if err != nil {
			return err
		}
		return repostate.WriteSettingsDiff(ctx, w, v, d.Commit, d.After)
	}
	if len(d.Paths) == 0 {
		return nil
	}
	return salvage.WriteDiff(ctx, w, d.Repo, d.Commit, d.Paths)
}

// decide runs a person's decision about saved work. force gives up what no snapshot can hold.
func (h Handler) decide(ctx context.Context, force bool, fn func(decision.Handler) (decision.Done, error)) (decision.Done, error) {
	settings, err := h.BeginChange(ctx)
	if err != nil {
		return decision.Done{}, err
	}
	return fn(decision.Handler{Home: h.Home, Settings: settings, Force: force, Seen: h.Seen})
}

// Resolve answers a decision.
func (h Handler) Resolve(ctx context.Context, id task.DecisionID, answer task.Answer, force bool) (decision.Done, error) {
	return h.decide(ctx, force, func(d decision.Handler) (decision.Done, error) { return d.Resolve(ctx, id, answer) })
}

// SetAside moves an unfinished task's work to a branch.
func (h Handler) SetAside(ctx context.Context, id task.ID, force bool) (decision.Done, error) {
	return h.decide(ctx, force, func(d decision.Handler) (decision.Done, error) { return d.SetAside(ctx, id) })
}

// Restore puts a snapshot back into the tree or, with branch, onto a new branch.
func (h Handler) Restore(ctx context.Context, name, branch string, force bool) (decision.Done, error) {
	return h.decide(ctx, force, func(d decision.Handler) (decision.Done, error) {
		saved, err := h.Find(ctx, name)
		if err != nil {
			return decision.Done{}, err
		} else if branch != "" {
			return d.RestoreBranch(ctx, saved, branch)
		}
		return d.Restore(ctx, saved)
	})
}
